package server

import (
	"errors"
	"fmt"
	"net"

	"github.com/lagquery/lagquery/internal/authz"
)

// ErrNotLoopback refuses an address that other machines could reach, unless Config.Auth or
// Config.Anonymous says who may call from there.
var ErrNotLoopback = errors.New("is not a loopback address, and callers are not authenticated")

// bind checks both addresses before it opens either.
func bind(cfg Config) (httpListener, grpcListener net.Listener, err error) {
	httpAddr, err := resolve(cfg.HTTPAddr, !cfg.loopbackOnly())
	if err != nil {
		return nil, nil, fmt.Errorf("HTTP address: %w", err)
	}
	grpcAddr, err := resolve(cfg.GRPCAddr, !cfg.loopbackOnly())
	if err != nil {
		return nil, nil, fmt.Errorf("gRPC address: %w", err)
	}
	if httpListener, err = net.ListenTCP("tcp", httpAddr); err != nil {
		return nil, nil, fmt.Errorf("HTTP address: %w", err)
	}
	if grpcListener, err = net.ListenTCP("tcp", grpcAddr); err != nil {
		_ = httpListener.Close()
		return nil, nil, fmt.Errorf("gRPC address: %w", err)
	}
	return httpListener, grpcListener, nil
}

// CheckAddress refuses an address as Listen would, without binding it.
func (cfg Config) CheckAddress(hostPort string) error {
	_, err := resolve(hostPort, !cfg.loopbackOnly())
	return err
}

// resolve judges the IP that will be bound, not the name, which could stand for anything.
func resolve(hostPort string, anyAddress bool) (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", hostPort)
	if err != nil {
		return nil, err
	}
	if !anyAddress && !addr.IP.IsLoopback() {
		return nil, fmt.Errorf("%q %w", hostPort, ErrNotLoopback)
	}
	return addr, nil
}

// IsLoopbackName reports whether a host, with or without a port, means this machine whatever DNS says.
func IsLoopbackName(hostPort string) bool { return authz.IsLoopbackName(hostPort) }

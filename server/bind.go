package server

import (
	"errors"
	"fmt"
	"net"
)

// ErrNotLoopback refuses an address that other machines could reach, unless Config.Anonymous is set.
var ErrNotLoopback = errors.New("is not a loopback address, and callers are not authenticated")

// bind checks both addresses before it opens either.
func bind(cfg Config) (httpListener, grpcListener net.Listener, err error) {
	httpAddr, err := resolve(cfg.HTTPAddr, cfg.Anonymous)
	if err != nil {
		return nil, nil, fmt.Errorf("HTTP address: %w", err)
	}
	grpcAddr, err := resolve(cfg.GRPCAddr, cfg.Anonymous)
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

// resolve judges the IP that will be bound, not the name, which could stand for anything.
func resolve(hostPort string, anonymous bool) (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", hostPort)
	if err != nil {
		return nil, err
	}
	if !anonymous && !addr.IP.IsLoopback() {
		return nil, fmt.Errorf("%q %w", hostPort, ErrNotLoopback)
	}
	return addr, nil
}

package main

import (
	"encoding/json"
	"io"
	"log/slog"

	"google.golang.org/grpc/grpclog"
)

func newLogger(w io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level}))
}

// redirectGRPCLog keeps only gRPC's own errors, as JSON lines like the rest.
func redirectGRPCLog(w io.Writer) {
	errorLog := slog.NewLogLogger(newLogger(w, slog.LevelError).Handler(), slog.LevelError)
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, errorLog.Writer()))
}

// announce writes the line that scripts wait for, so its form is fixed and no log level hides it.
func announce(w io.Writer, httpAddr, grpcAddr string) {
	_ = json.NewEncoder(w).Encode(struct { // a broken stderr is no reason not to serve
		Msg  string `json:"msg"`
		HTTP string `json:"http"`
		GRPC string `json:"grpc"`
	}{"listening", httpAddr, grpcAddr})
}

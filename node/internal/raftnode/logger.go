package raftnode

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// electionMessage is a warning that raft gives at every start.
const electionMessage = "heartbeat timeout reached, starting election"

func newRaftLogger(logger *slog.Logger, life *life) hclog.Logger {
	raftLogger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	raftLogger.RegisterSink(&slogSink{logger: logger, life: life})
	return raftLogger
}

// slogSink passes raft's messages on, at debug level unless something is wrong.
type slogSink struct {
	logger *slog.Logger
	life   *life
}

func (s *slogSink) Accept(_ string, raftLevel hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	switch {
	case s.life.err() != nil: // the owner reports the cause, and these are its echoes
	case raftLevel == hclog.Error:
		level = slog.LevelError
	case raftLevel == hclog.Warn && message != electionMessage:
		level = slog.LevelWarn
	}
	ctx := context.Background()
	if !s.logger.Enabled(ctx, level) {
		return
	}
	texts := make([]any, len(args))
	for i, arg := range args {
		if format, ok := arg.(hclog.Format); ok {
			texts[i] = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		} else {
			texts[i] = fmt.Sprint(arg)
		}
	}
	s.logger.Log(ctx, level, "raft: "+message, texts...)
}

package raftnode

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/hashicorp/go-hclog"
)

func newRaftLogger(logger *slog.Logger, life *life) hclog.Logger {
	raftLogger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	raftLogger.RegisterSink(&slogSink{logger: logger, life: life})
	return raftLogger
}

// slogSink passes raft's messages on, at debug level unless a snapshot has failed.
// Its other errors are a peer that is down, told many times a second, or echoes of
// a failure that the replica's owner reports.
type slogSink struct {
	logger *slog.Logger
	life   *life
}

func (s *slogSink) Accept(_ string, raftLevel hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	if raftLevel == hclog.Error && strings.Contains(message, "snapshot") && s.life.err() == nil {
		if cause := fmt.Sprint(args...); !isTooEarly(cause) && !isNothingNew(cause) {
			level = slog.LevelWarn
		}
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

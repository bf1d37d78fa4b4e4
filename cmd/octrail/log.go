package main

import (
	"errors"
	"io"
	"log/slog"

	"github.com/spf13/pflag"
)

// logFlags say how a server logs.
type logFlags struct {
	isJSON bool
	level  slog.Level
}

func addLogFlags(flags *pflag.FlagSet) *logFlags {
	l := new(logFlags)
	flags.Func("log-format", "log lines as `FORMAT`: text or json (default text)", func(text string) error {
		if l.isJSON = text == "json"; !l.isJSON && text != "text" {
			return errors.New("want text or json")
		}
		return nil
	})
	flags.Func("log-level", "log from `LEVEL` up: debug, info, warn or error (default info)", func(text string) error {
		if l.level.UnmarshalText([]byte(text)) != nil {
			return errors.New("want debug, info, warn or error")
		}
		return nil
	})
	return l
}

func (l *logFlags) newLogger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: l.level}
	if !l.isJSON {
		return slog.New(slog.NewTextHandler(w, options))
	}
	options.ReplaceAttr = func(_ []string, a slog.Attr) slog.Attr {
		if a.Value.Kind() == slog.KindDuration { // or it would be a bare number of nanoseconds
			a.Value = slog.StringValue(a.Value.Duration().String())
		}
		return a
	}
	return slog.New(slog.NewJSONHandler(w, options))
}

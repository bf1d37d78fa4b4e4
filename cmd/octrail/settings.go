package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"
)

const configFlag = "config"

// variableFor returns the name of the environment variable that stands for a flag.
func variableFor(flag string) string {
	return "OCTRAIL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// fillFlags gives each flag that the command line left out the value of its variable,
// or else of its key in the --config file. Flags are thus the one list of settings.
func fillFlags(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		if text := os.Getenv(variableFor(f.Name)); text != "" && !f.Changed && f.Name != "help" && err == nil {
			if err = flags.Set(f.Name, text); err != nil {
				err = fmt.Errorf("%s: %w", variableFor(f.Name), err)
			}
		}
	})
	if err != nil || !flags.Changed(configFlag) {
		return err
	}
	path := flags.Lookup(configFlag).Value.String()
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	var settings map[string]any
	if err := toml.Unmarshal(text, &settings); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			path = fmt.Sprintf("%s, line %d", path, line)
		}
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if err := fillFlag(flags, key, settings[key]); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func fillFlag(flags *pflag.FlagSet, key string, value any) error {
	f := flags.Lookup(key)
	if f == nil || key == configFlag || key == "help" {
		return fmt.Errorf("unknown key %.80q; the keys are the flags' names, like data or tls-cert", key)
	}
	items, isList := value.([]any)
	if placeholder, _ := pflag.UnquoteUsage(f); isList && !strings.Contains(placeholder, ",") {
		return fmt.Errorf("%s takes one value, not a list", key)
	} else if !isList {
		items = []any{value}
	}
	var texts []string
	for _, item := range items {
		switch item.(type) {
		case string, bool, int64, float64:
			texts = append(texts, fmt.Sprint(item))
		default:
			return fmt.Errorf("%s must be text, a number, true or false", key)
		}
	}
	if f.Changed {
		return nil
	}
	return flags.Set(key, strings.Join(texts, ","))
}

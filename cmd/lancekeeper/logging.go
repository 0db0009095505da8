package main

import (
	"os"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

func newLogger(levelName, format string) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(levelName)
	if err != nil {
		return nil, usagef("--log-level %q is not debug, info, warn or error", levelName)
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.RFC3339NanoTimeEncoder
	config.EncodeDuration = zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	terminal := term.IsTerminal(int(os.Stderr.Fd()))
	switch {
	case format == "console" || format == "auto" && terminal:
		config.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05")
		config.EncodeLevel = zapcore.CapitalLevelEncoder
		config.ConsoleSeparator = "  "
		encoder = zapcore.NewConsoleEncoder(config)
	case format == "json" || format == "auto":
		encoder = zapcore.NewJSONEncoder(config)
	default:
		return nil, usagef("--log-format %q is not auto, console or json", format)
	}
	if terminal && format != "json" && level <= zapcore.InfoLevel && os.Getenv("TERM") != "dumb" {
		bar := &progressBar{out: os.Stderr, width: terminalWidth}
		return zap.New(barCore{zapcore.NewCore(encoder, zapcore.AddSync(bar), level), bar}), nil
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)), nil
}

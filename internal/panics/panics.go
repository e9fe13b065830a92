// Package panics keeps a bug that one call or one table runs into from ending the whole program.
package panics

import (
	"errors"
	"log/slog"
	"runtime/debug"
)

// ErrInternal stands for a panic, whose cause and stack are in the log.
var ErrInternal = errors.New("internal error; the log has the cause")

// Catch is to be deferred. It logs a panic to slog's default logger and sets *err to [ErrInternal].
func Catch(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("panic", "cause", cause, "stack", string(debug.Stack()))
		*err = ErrInternal
	}
}

// Caught returns work with a [Catch] around it, as for errgroup's Go, which lets a panic end the program.
func Caught(work func() error) func() error {
	return func() (err error) {
		defer Catch(&err)
		return work()
	}
}

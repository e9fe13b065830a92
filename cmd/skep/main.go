// Command skep is a Hive-metastore-compatible catalog with a Hudi writer and reader.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/skep-lake/skep/catalog"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean end; a second one kills.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run executes one command line and returns its exit code.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Whatever fails before a command's own code starts is a wrong call.
	started := false
	for _, cmd := range root.Commands() {
		noteStart(cmd, &started)
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintf(stderr, "skep: %s\n", withoutSecrets(err))
	if _, wrong := errors.AsType[usageError](err); wrong || !started {
		fmt.Fprintf(stderr, "Usage: %s\nRun '%s --help' for more.\n", cmd.UseLine(), cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

// withoutSecrets is for the errors of cobra and pflag, which repeat what was typed.
func withoutSecrets(err error) string {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Name == "with" {
		return "--with: " + invalid.Unwrap().Error()
	}
	return catalog.MaskedLocation(err.Error())
}

func noteStart(cmd *cobra.Command, started *bool) {
	if body := cmd.RunE; body != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return body(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		noteStart(sub, started)
	}
}

// usageError marks a command line that is wrong in itself, whatever the state of the world.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

//go:build linux

package peers

import (
	"syscall"
	"testing"
	"time"
)

// Signal sends a signal to the process, which must be running.
func (p *Process) Signal(t testing.TB, signal syscall.Signal) {
	t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		t.Fatalf("%s: %v\n%s", p.name, err, tail(p.Log()))
	}
}

// ExitCode waits for the process to end. The code is -1 if a signal killed it.
func (p *Process) ExitCode(t testing.TB, within time.Duration) int {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(within):
		t.Fatalf("%s is still running after %v:\n%s", p.name, within, tail(p.Log()))
	}
	return p.cmd.ProcessState.ExitCode()
}

//go:build linux

package peers

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var moduleRoot = sync.OnceValues(func() (string, error) {
	goMod, err := output(exec.Command("go", "env", "GOMOD"))
	return filepath.Dir(strings.TrimSpace(goMod)), err
})

var buildSkep = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	// In a lasting place, a binary that is up to date is not linked again.
	binary := filepath.Join(root, "bin", "skep")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "./cmd/skep")
	cmd.Dir = root
	_, err = output(cmd)
	return binary, err
})

// SkepCommand prepares a run of the skep binary, built from this tree, that knows of no server.
func SkepCommand(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return skepCommand(must(buildSkep())(t), args)
}

func skepCommand(binary string, args []string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	for _, variable := range os.Environ() {
		// The developer's own SKEP_DATABASE_URL must not become a test's.
		if !strings.HasPrefix(variable, "SKEP_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	return cmd
}

// A Server is a running skep serve, by default on a private PostgreSQL.
type Server struct {
	*Process
	// URI is the metastore's: thrift://HOST:PORT.
	URI string
	// ThriftAddr and HS2Addr are HOST:PORT.
	ThriftAddr, HS2Addr string
	// URL is the HTTP endpoint's.
	URL string
	// Warehouse is the directory of the default warehouse.
	Warehouse string
}

var sharedSkep = sync.OnceValues(func() (*Server, error) { return startSkep() })

// Skep returns the shared server.
func Skep(t testing.TB) *Server {
	t.Helper()
	return must(sharedSkep())(t)
}

// StartSkep starts a server with more flags of skep serve. It ends with the test.
func StartSkep(t testing.TB, flags ...string) *Server {
	t.Helper()
	server, err := startSkep(flags...)
	return private(t, server, err)
}

func startSkep(flags ...string) (*Server, error) {
	binary, err := buildSkep()
	if err != nil {
		return nil, err
	}
	return startBinary(binary, flags)
}

// StartSkepBinary is StartSkep for a binary that was built in another way.
func StartSkepBinary(t testing.TB, binary string, flags ...string) *Server {
	t.Helper()
	server, err := startBinary(binary, flags)
	return private(t, server, err)
}

func startBinary(binary string, flags []string) (*Server, error) {
	cmd := skepCommand(binary, append([]string{"serve"}, flags...))
	dir, err := workDir("skep")
	if err != nil {
		return nil, err
	}
	addrs, err := freeAddrs(3)
	if err != nil {
		return nil, err
	}
	data := filepath.Join(dir, "data")
	cmd.Env = append(cmd.Env, "SKEP_DATA_DIR="+data, "SKEP_THRIFT_ADDR="+addrs[0], "SKEP_HS2_ADDR="+addrs[1], "SKEP_HTTP_ADDR="+addrs[2])
	process, err := startProcess("skep", dir, cmd, syscall.SIGTERM)
	if err != nil {
		return nil, err
	}
	s := &Server{
		Process: process, URI: "thrift://" + addrs[0], ThriftAddr: addrs[0], HS2Addr: addrs[1],
		URL: "http://" + addrs[2], Warehouse: filepath.Join(data, "warehouse"),
	}
	if slices.Contains(flags, "--tls-cert") {
		s.URL = "https://" + addrs[2]
		return s, process.await(func() bool { return strings.Contains(process.Log(), "skep is ready") })
	}
	return s, process.await(func() bool { return answersOK(s.URL + "/readyz") })
}

// Command prepares a run of the skep binary as this server's client. Give it to [Measure].
func (s *Server) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := SkepCommand(t, args...)
	cmd.Env = append(cmd.Env, "SKEP_METASTORE="+s.URI)
	return cmd
}

// Run runs a Command that must succeed, and returns its standard output.
func (s *Server) Run(t testing.TB, args ...string) string {
	t.Helper()
	return must(output(s.Command(t, args...)))(t)
}

// Metrics returns the lines of /metrics that begin with prefix.
func (s *Server) Metrics(t testing.TB, prefix string) []string {
	t.Helper()
	response, err := http.Get(s.URL + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("/metrics: %s", response.Status)
	}
	var lines []string
	for line := range strings.Lines(string(must(io.ReadAll(response.Body))(t))) {
		if strings.HasPrefix(line, prefix) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

// A Result is what a command did.
type Result struct {
	// Stdout is empty if the command had a Stdout of its own.
	Stdout, Stderr string
	// Err is nil after exit code 0, and otherwise includes Stderr.
	Err      error
	ExitCode int
	Elapsed  time.Duration
	// PeakMemory is in bytes, as last sampled before the end.
	PeakMemory int64
}

// Measure runs a command to its end, whether or not it succeeds.
func Measure(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr = &stderr
	start := time.Now()
	if err := spawn(cmd); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	// The kernel's own account (ru_maxrss) starts from the parent's size, so sample instead.
	var peak int64
	for samples := time.Tick(10 * time.Millisecond); ; {
		select {
		case <-samples:
			peak = max(peak, PeakMemory(cmd.Process.Pid))
		case err := <-ended:
			if err != nil {
				err = fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, tail(stderr.String()))
			}
			return Result{
				Stdout: stdout.String(), Stderr: stderr.String(), Err: err,
				ExitCode: cmd.ProcessState.ExitCode(), Elapsed: time.Since(start), PeakMemory: peak,
			}
		}
	}
}

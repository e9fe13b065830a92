// Package pgserver runs a private PostgreSQL in a directory, reachable only through a socket.
//
// The directory holds the cluster in data/, the server's log, its socket, and two locks: one that the
// owning process holds, and one that PostgreSQL's processes inherit, which tells when they have all gone.
package pgserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/skep-lake/skep/internal/storage"
)

const (
	superuser    = "skep"
	logName      = "postgresql.log"
	pollInterval = 10 * time.Millisecond
	// maxSocketDir leaves room for the socket's name in the 104 bytes that macOS allows a socket's path.
	maxSocketDir = 85
	// inheritedDir is the directory as PostgreSQL's processes have it open.
	inheritedDir = "/proc/self/fd/3"
)

// ErrInUse says that another process is running a server in the directory.
var ErrInUse = errors.New("the data directory is in use by another skep")

// Config describes a private server.
type Config struct {
	// Dir is made if need be.
	Dir string
	// Settings override PostgreSQL's parameters. Whoever can reach the server is trusted, so only
	// tests should set listen_addresses.
	Settings map[string]string
}

// Server is a running PostgreSQL.
type Server struct {
	dir, socketDir, port string
	account              *account
	bin                  string
	handle, log          *os.File
	watchdog             *watchdog
	cleanups             []func() error
	exited               chan struct{}
	closeOnce            func() error
}

// Start makes the cluster if there is none, and returns when the server takes connections. The server
// runs until Close or until this process ends, however that happens.
func Start(ctx context.Context, config Config) (*Server, error) {
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, socketDir: dir, port: "5432"}
	s.closeOnce = sync.OnceValue(s.cleanUp)
	if port, set := config.Settings["port"]; set {
		s.port = port
	}
	if err := s.start(ctx, config.Settings); err != nil {
		return nil, errors.Join(fmt.Errorf("private PostgreSQL in %s: %w", dir, err), s.Close())
	}
	return s, nil
}

// URL returns the connection URL of a database. "postgres" exists from the start.
func (s *Server) URL(database string) string { return socketURL(s.socketDir, s.port, database) }

func socketURL(dir, port, database string) string {
	query := url.Values{"host": {dir}, "port": {port}, "user": {superuser}, "sslmode": {"disable"}}
	return "postgres:///" + url.PathEscape(database) + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
}

// Done is closed when the server has ended, whether by Close or by itself.
func (s *Server) Done() <-chan struct{} { return s.exited }

// Close shuts the server down cleanly.
func (s *Server) Close() error { return s.closeOnce() }

func (s *Server) onClose(cleanup func() error) { s.cleanups = append(s.cleanups, cleanup) }

func (s *Server) cleanUp() error {
	var errs []error
	for _, cleanup := range slices.Backward(s.cleanups) {
		errs = append(errs, cleanup())
	}
	return errors.Join(errs...)
}

func (s *Server) start(ctx context.Context, settings map[string]string) error {
	if err := s.claimDir(ctx); err != nil {
		return err
	}
	major, err := s.recordedMajor()
	if err != nil {
		return err
	}
	if s.bin, err = Find(ctx, major); err != nil {
		return err
	}
	if s.watchdog, err = startWatchdog(); err != nil {
		return err
	}
	s.onClose(func() error {
		err := s.watchdog.release()
		if s.exited != nil {
			<-s.exited
		}
		return err
	})
	if major == 0 {
		if err := s.initialize(ctx, settings["fsync"] != "off"); err != nil {
			return err
		}
	}
	return s.launch(ctx, settings)
}

func (s *Server) claimDir(ctx context.Context) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	owner, err := s.tree().TryLock(ctx, "owner.lock")
	if errors.Is(err, fs.ErrExist) {
		return ErrInUse
	} else if err != nil {
		return err
	}
	s.onClose(owner.Close)
	// The socket lets anyone in who can reach it.
	if err := os.Chmod(s.dir, 0o700); err != nil {
		return err
	}
	if s.account, err = accountFor(s.dir); err != nil {
		return err
	}
	if s.handle, err = os.Open(s.dir); err != nil {
		return err
	}
	s.onClose(s.handle.Close)
	// The server of a killed owner may still be shutting down.
	err = poll(ctx, func() (bool, error) {
		err := syscall.Flock(int(s.handle.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the previous server to end: %w", err)
	}
	if s.log, err = os.OpenFile(filepath.Join(s.dir, logName), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	s.onClose(s.log.Close)
	return s.account.give(s.log.Name())
}

func (s *Server) tree() storage.FS {
	return storage.Local(storage.Location{Scheme: storage.LocalScheme, Path: s.dir})
}

// recordedMajor returns 0 if there is no cluster yet.
func (s *Server) recordedMajor() (int, error) {
	text, err := os.ReadFile(filepath.Join(s.dir, "data", "PG_VERSION"))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// inner returns the path of name as PostgreSQL should spell it. Under another account it goes through
// the open directory, because those above, such as root's home, may be closed to it.
func (s *Server) inner(name string) string {
	if s.account != nil && runtime.GOOS == "linux" {
		return filepath.Join(inheritedDir, name)
	}
	return filepath.Join(s.dir, name)
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = "/", s.log, s.log, []*os.File{s.handle}
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC", "PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = s.account.attributes()
	cmd.SysProcAttr.Pgid = s.watchdog.group()
	return cmd
}

// initialize builds the cluster aside, so that an interrupted attempt is never taken for a whole one.
func (s *Server) initialize(ctx context.Context, durable bool) error {
	if err := s.tree().RemoveAll(ctx, "data.new"); err != nil {
		return err
	}
	args := []string{"--pgdata", s.inner("data.new"), "--username", superuser, "--auth=trust", "--encoding=UTF8", "--locale=C", "--data-checksums"}
	if !durable {
		args = append(args, "--no-sync")
	}
	if err := s.command("initdb", args...).Run(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, s.logTail())
	}
	return s.tree().Rename(ctx, "data.new", "data")
}

func (s *Server) launch(ctx context.Context, settings map[string]string) error {
	socketDir, err := s.placeSocket()
	if err != nil {
		return err
	}
	args := []string{
		"-D", s.inner("data"), "-p", s.port, "-k", `"` + strings.ReplaceAll(socketDir, `"`, `""`) + `"`,
		"-c", "listen_addresses=", "-c", "log_checkpoints=off", "-c", "max_wal_size=2GB",
	}
	for name, value := range settings {
		args = append(args, "-c", name+"="+value)
	}
	cmd := s.command("postgres", args...)
	if err := cmd.Start(); err != nil {
		return err
	}
	s.exited = make(chan struct{})
	go func() {
		_ = cmd.Wait() // the log says why
		close(s.exited)
	}()
	return poll(ctx, func() (bool, error) {
		select {
		case <-s.exited:
			return true, fmt.Errorf("the server ended at its start:\n%s", s.logTail())
		default:
		}
		conn, err := pgconn.Connect(ctx, s.URL("postgres"))
		if err == nil {
			return true, conn.Close(ctx)
		}
		const cannotConnectNow = "57P03"
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		return refused && refusal.Code != cannotConnectNow, err
	})
}

// placeSocket returns the socket's directory as PostgreSQL should spell it.
func (s *Server) placeSocket() (string, error) {
	if len(s.dir) <= maxSocketDir && !strings.Contains(s.dir, ",") { // clients split hosts at commas
		return s.inner(""), nil
	}
	dir, err := os.MkdirTemp("/tmp", "skep-socket-")
	if err != nil {
		return "", err
	}
	s.socketDir = dir
	// It must go after the server does.
	s.cleanups = append([]func() error{func() error { return os.RemoveAll(dir) }}, s.cleanups...)
	return dir, s.account.give(dir)
}

func (s *Server) logTail() string {
	const size = 1000
	end, _ := s.log.Seek(0, io.SeekEnd) // without the log, the error is only shorter
	tail := make([]byte, min(size, end))
	n, _ := s.log.ReadAt(tail, end-int64(len(tail)))
	return strings.TrimSpace(string(tail[:n]))
}

// poll calls check until it is done, and returns its last error. Crash recovery can take minutes.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	for {
		done, err := check()
		if done {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}

//go:build soak

package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/skep-lake/skep/test/peers"
)

// stopMidway sends SIGTERM to a server while a Thrift call and a statement wait for the transaction that it returns.
func stopMidway(t *testing.T) (server *peers.Server, blocker pgx.Tx, results chan error) {
	ctx, url := t.Context(), startPostgres(t, t.TempDir()).url()
	server = peers.StartSkep(t, "--database-url", url)
	conn := must(pgx.Connect(ctx, url))(t)
	t.Cleanup(func() { conn.Close(context.Background()) })
	blocker = must(conn.Begin(ctx))(t)
	must(blocker.Exec(ctx, "SELECT FROM skep.instance FOR UPDATE"))(t) // every change counts its event here

	idle, thrift := connect(t, server.ThriftAddr), dial(t, server.URI)
	session := must(openSession(ctx, connect(t, server.HS2Addr)))(t)
	results = make(chan error, 2)
	go func() { results <- thrift.CreateTable(ctx, newTable("default", "by_thrift", nil)) }()
	go func() {
		_, err := session.execute(ctx, "CREATE TABLE by_statement (id int)")
		results <- err
	}()
	eventually(t, "both calls to wait", func(context.Context) error {
		var waiting int
		if err := blocker.QueryRow(ctx, "SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted").Scan(&waiting); err != nil || waiting < 2 {
			return errors.Join(fmt.Errorf("%d do", waiting), err)
		}
		return nil
	})
	server.Signal(t, syscall.SIGTERM)
	if _, err := idle.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("an idle connection got %v", err)
	}
	return server, blocker, results
}

func TestSIGTERMDrains(t *testing.T) {
	t.Parallel()
	server, blocker, results := stopMidway(t)
	expectStatus(t, server.URL+"/readyz", http.StatusServiceUnavailable)
	expectStatus(t, server.URL+"/healthz", http.StatusOK)
	if socket, err := net.Dial("tcp", server.ThriftAddr); err == nil {
		socket.Close()
		t.Error("a draining server accepts connections")
	}
	check(t, blocker.Rollback(t.Context()))
	check(t, errors.Join(<-results, <-results))
	if code := server.ExitCode(t, patience); code != 0 {
		t.Errorf("exit code %d:\n%s", code, server.Log())
	}
}

func TestDrainingEnds(t *testing.T) {
	skipIfShort(t)
	server, _, results := stopMidway(t)
	start := time.Now()
	if code := server.ExitCode(t, 30*time.Second); code != 1 || <-results == nil || <-results == nil {
		t.Errorf("exit code %d, or a call succeeded:\n%s", code, server.Log())
	}
	t.Logf("with calls that never end, the server exits %.0f s after SIGTERM", time.Since(start).Seconds())
}

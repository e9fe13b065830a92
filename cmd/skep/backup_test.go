package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/service"
	"github.com/skep-lake/skep/internal/pgserver"
	"github.com/skep-lake/skep/internal/pgserver/pgtest"
	"github.com/skep-lake/skep/metastore/metastoretest"
)

func TestBackupMovesACatalogBetweenPrivateAndExternalPostgreSQL(t *testing.T) {
	dir, external := t.TempDir(), pgtest.URL(t)
	// The first is too long to hold its own socket.
	first, second, file := filepath.Join(dir, strings.Repeat("d", 100)), filepath.Join(dir, "second"), filepath.Join(dir, "catalog.gz")
	expect := func(code int, want string, args ...string) {
		t.Helper()
		if got, out := outcomeOf(t, args...); got != code || !strings.Contains(out, want) {
			t.Fatalf("skep %s: exit %d, %s", args, got, out)
		}
	}
	expect(exitFailure, "no private PostgreSQL", "backup", file, "--data-dir", first)
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Fatalf("a failed backup left %v", left)
	}

	postgres, err := pgserver.Start(t.Context(), pgserver.Config{Dir: filepath.Join(first, "postgres"), Settings: map[string]string{"fsync": "off"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { postgres.Close() })
	running := metastoretest.StartWith(t, service.Config{DatabaseURL: postgres.URL(privateDatabase)})
	if err := running.Client.CreateDatabase(t.Context(), &catalog.Database{Name: "school"}); err != nil {
		t.Fatal(err)
	}
	expect(0, "saved the catalog (databases: 2,", "backup", file, "--data-dir", first)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup's file: %v, %v", info, err)
	}
	expect(exitFailure, "replaces no file", "backup", file, "--data-dir", first)
	expect(exitFailure, "in use", "restore", file, "--data-dir", first)
	expect(0, "restored the catalog (databases: 2,", "restore", file, "--data-dir", second)

	var piped, messages bytes.Buffer
	if run(t.Context(), []string{"backup", "-", "--data-dir", second}, nil, &piped, &messages) != 0 ||
		run(t.Context(), []string{"restore", "-", "--database-url", external}, &piped, &messages, &messages) != 0 {
		t.Fatal(messages.String())
	}
	expect(0, "school\n", "ls", "--metastore", metastoretest.StartWith(t, service.Config{DatabaseURL: external}).URI)
}

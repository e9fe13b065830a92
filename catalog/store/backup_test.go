package store_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/pgserver/pgtest"
)

func refused(t *testing.T, err error, why string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("got %v, want an error about %q", err, why)
	}
}

// stop returns when PostgreSQL has seen the server's connections end.
func (m site) stop() {
	m.Stop()
	m.Service.Close()
	execute(m.t, m.Config.DatabaseURL,
		`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
}

func execute(t *testing.T, url, statement string) (rows int64) {
	conn := must(pgx.Connect(t.Context(), url))
	defer conn.Close(t.Context())
	return must(conn.Exec(t.Context(), statement)).RowsAffected()
}

// interrupting has something happen at the first write.
type interrupting struct {
	bytes.Buffer
	do func()
}

func (w *interrupting) Write(p []byte) (int, error) {
	if w.Len() == 0 {
		w.do()
	}
	return w.Buffer.Write(p)
}

func TestABackupIsOfOneMomentAndHoldsUpNothing(t *testing.T) {
	t.Parallel()
	m, ctx := startFilled(t), t.Context()
	long := newTable("long")
	long.Parameters["schema"] = strings.Repeat(rand.Text()+`\.`, 20_000)
	m.ok(m.Client.CreateTable(ctx, long))
	want := m.answers()
	var later catalog.Lock
	out := &interrupting{do: func() {
		later = must(m.Client.Lock(ctx, exclusively(sales)))
		m.ok(m.Client.DropDatabase(ctx, "shop", catalog.DropOptions{Cascade: true}))
		start(t, m.Config.DatabaseURL)
	}}
	if summary := must(store.Backup(ctx, m.Config.DatabaseURL+"&pool_max_conns=8", out)); summary != (store.Summary{Databases: 2, Tables: 4, Partitions: 3}) {
		t.Errorf("it holds %+v", summary)
	}
	url := pgtest.URL(t)
	m.ok(restore(t, url, out.Bytes()))
	restored := start(t, url)
	if diff := cmp.Diff(want, restored.answers()); diff != "" {
		t.Errorf("-before +restored:\n%.3000s", diff)
	}
	if lock := must(restored.Client.Lock(ctx, exclusively(sales))); later.ID == 0 || lock.ID <= later.ID {
		t.Errorf("lock %d was given out after the backup, and the restored catalog gives out %d", later.ID, lock.ID)
	}
	restored.changeEverything()
}

func TestARestoreOverwritesNothing(t *testing.T) {
	t.Parallel()
	filled, ctx := startFilled(t), t.Context()
	backup := filled.backup()
	for name, change := range map[string]func(site) error{
		"a database": func(m site) error { return m.Client.CreateDatabase(ctx, &catalog.Database{Name: "d"}) },
		"a role":     func(m site) error { return m.Client.CreateRole(ctx, catalog.Role{Name: "r"}) },
	} {
		t.Run(name, func(t *testing.T) {
			m := start(t, pgtest.URL(t))
			m.ok(change(m))
			m.stop()
			refused(t, restore(t, m.Config.DatabaseURL, backup), "holds data")
		})
	}
	unused := start(t, pgtest.URL(t))
	refused(t, restore(t, unused.Config.DatabaseURL, backup), "stop it first")
	unused.stop()
	unused.ok(restore(t, unused.Config.DatabaseURL, backup))
	if start(t, unused.Config.DatabaseURL).answers() != filled.answers() {
		t.Error("the restored catalog differs")
	}
}

func TestADamagedBackupRestoresNothing(t *testing.T) {
	t.Parallel()
	m := startFilled(t)
	execute(t, m.Config.DatabaseURL, `INSERT INTO skep.directory_work VALUES (1, '\x00')`)
	backup := m.backup()
	text := string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(backup))))))
	if strings.Contains(text, "directory_work") {
		t.Error("a restore would go on to delete or move files")
	}
	zipped := func(text string) []byte {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, err := io.WriteString(w, text)
		m.ok(errors.Join(err, w.Close()))
		return out.Bytes()
	}
	wrongSum := bytes.Clone(backup)
	wrongSum[len(wrongSum)-6]++
	target := pgtest.URL(t)
	for _, c := range []struct {
		backup []byte
		why    string
	}{
		{nil, "not a skep backup"},
		{[]byte(text), "not a skep backup"},
		{zipped("-- PostgreSQL database dump\n"), "not a skep backup"},
		{zipped(regexp.MustCompile(`version \d+`).ReplaceAllString(text, "version 9999")), "run a newer skep"},
		{backup[:len(backup)/2], "cut short"},
		{backup[:len(backup)-1], "cut short"},
		{wrongSum, "damaged"},
		{zipped(text[:strings.LastIndex(text, "COPY ")]), "lacks the table"},
		{zipped(text + "DROP TABLE tables;\n"), "unexpected line"},
	} {
		refused(t, restore(t, target, c.backup), c.why)
	}
	if rows := execute(t, target, `SELECT FROM skep.databases`); rows != 0 {
		t.Errorf("%d databases were restored", rows)
	}
	m.ok(restore(t, target, backup))
	_, err := store.Backup(t.Context(), pgtest.URL(t), io.Discard)
	refused(t, err, "no skep catalog")
}

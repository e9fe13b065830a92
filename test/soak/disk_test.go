//go:build soak

package soak

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/test/peers"
)

// namespaceVariable tells the test binary that it has a mount namespace of its own.
const namespaceVariable = "SOAK_MOUNT_NAMESPACE"

func TestFullDisk(t *testing.T) {
	skipIfShort(t)
	if os.Getenv(namespaceVariable) != "" {
		t.Run("under PostgreSQL", testFullPostgres)
		t.Run("under the warehouse", testFullWarehouse)
		t.Run("under a writer", testFullTable)
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^TestFullDisk$", "-test.v", "-test.timeout", "3m")
	cmd.Env = append(os.Environ(), namespaceVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	output, err := cmd.CombinedOutput()
	if errors.Is(err, syscall.EPERM) {
		t.Skipf("a small disk needs a private mount namespace, and so root: %v", err)
	}
	t.Logf("\n%s", output)
	check(t, err)
}

// A disk is a small tmpfs.
type disk struct {
	t   *testing.T
	dir string
}

func mount(t *testing.T, options string) disk {
	d := disk{t, t.TempDir()}
	check(t, syscall.Mount("tmpfs", d.dir, "tmpfs", 0, options))
	t.Cleanup(func() { check(t, syscall.Unmount(d.dir, syscall.MNT_DETACH)) })
	return d
}

// fill leaves room for so many bytes and files. A tmpfs spends no bytes on a directory.
func (d disk) fill(bytes, files int) {
	var free syscall.Statfs_t
	check(d.t, syscall.Statfs(d.dir, &free))
	check(d.t, os.Mkdir(filepath.Join(d.dir, "ballast"), 0o700))
	check(d.t, os.WriteFile(filepath.Join(d.dir, "ballast", "bytes"), make([]byte, max(0, int(free.Bavail)*int(free.Bsize)-bytes)), 0o600))
	for i := range int(free.Ffree) - 2 - files {
		check(d.t, os.WriteFile(filepath.Join(d.dir, "ballast", strconv.Itoa(i)), nil, 0o600))
	}
}

func (d disk) makeRoom() { check(d.t, os.RemoveAll(filepath.Join(d.dir, "ballast"))) }

func expectNoSpace(t *testing.T, err error) {
	t.Helper()
	if !strings.Contains(strings.ToLower(fmt.Sprint(err)), "no space left") {
		t.Errorf("got %v, want an error that names the full disk", err)
	}
}

func testFullPostgres(t *testing.T) {
	d := mount(t, "size=160m,nr_inodes=5000")
	ctx, postgres := t.Context(), startPostgres(t, filepath.Join(d.dir, "postgres"))
	c := dial(t, peers.StartSkep(t, "--database-url", postgres.url()).URI)
	d.fill(2<<20, 5000)
	var noise strings.Builder
	for range 4000 {
		noise.WriteString(rand.Text())
	}
	var made []string
	var errs []error
	for i := 0; i < 1000 && len(errs) < 200; i++ {
		name := fmt.Sprintf("t%04d", i)
		if err := c.CreateTable(ctx, newTable("default", name, entries{"noise": noise.String()})); err != nil {
			errs = append(errs, err)
		} else {
			made = append(made, name)
		}
	}
	expectNoSpace(t, errors.Join(errs...))
	d.makeRoom()
	// PostgreSQL stops if it cannot write its log, and is then started again.
	eventually(t, "work to resume", func(ctx context.Context) error {
		select {
		case <-postgres.Done():
			check(t, postgres.Close())
			postgres.start(t)
		default:
		}
		return c.CreateTable(ctx, newTable("default", "with_room", entries{"noise": noise.String()}))
	})
	names := must(c.TableNames(ctx, "default"))(t)
	for _, name := range made {
		if !slices.Contains(names, name) {
			t.Errorf("%s was acknowledged, and is lost", name)
		}
	}
	for _, table := range must(c.Tables(ctx, "default", names))(t) {
		if table.Parameters["noise"] != noise.String() {
			t.Errorf("%s is damaged", table.Name)
		}
	}
	var logged []string
	for _, e := range must(c.Events(ctx, 0, 1000))(t) {
		if e.Type == "CREATE_TABLE" {
			logged = append(logged, e.Table)
		}
	}
	if !slices.Equal(logged, names) {
		t.Errorf("the tables are %v, and the events of %v", names, logged)
	}
	t.Logf("%d tables were made and %d refused: %v", len(made), len(errs), errs[0])
}

func testFullWarehouse(t *testing.T) {
	d := mount(t, "size=1m,nr_inodes=500")
	ctx, c := t.Context(), dial(t, peers.StartSkep(t, "--warehouse", d.dir).URI)
	fill(t, c)
	file := filepath.Join(d.dir, fillers[0], "data")
	check(t, os.WriteFile(file, []byte("rows"), 0o600))
	var batch []*catalog.Partition
	for i := range 10 {
		batch = append(batch, partitionOf(op{name: strconv.Itoa(i)})...)
	}
	changes := []func() error{
		func() error { return c.AddPartitions(ctx, partitioned, batch, false) }, // there is room for some
		func() error { return c.CreateDatabase(ctx, databaseOf(op{name: "d"})) },
		func() error { return c.CreateTable(ctx, newTable("default", "t", nil)) },
	}
	before := must(c.LastEventID(ctx))(t)
	for i, change := range changes {
		d.fill(0, []int{5, 0, 0}[i])
		expectNoSpace(t, change())
		d.makeRoom()
	}
	if after := must(c.LastEventID(ctx))(t); after != before || len(must(c.PartitionNames(ctx, partitioned))(t)) != len(fillers) {
		t.Error("a refused change was made")
	}
	for _, change := range changes {
		check(t, change())
	}
	must(os.Stat(file))(t)
}

func rowsOf(count int, mark string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%d,p%d,%s%d\n", i, i%3, mark, i*7919)
	}
	return text.String()
}

func tryWrite(t *testing.T, server *peers.Server, table string, count int, mark string, flags ...string) error {
	cmd := server.Command(t, append([]string{"write", table, "-", "--format", "csv", "--key", "id", "--partition-by", "part"}, flags...)...)
	cmd.Stdin = strings.NewReader("id,part,text\n" + rowsOf(count, mark))
	return peers.Measure(t, cmd).Err
}

func writeRows(t *testing.T, server *peers.Server, table string, count int, mark string, flags ...string) {
	check(t, tryWrite(t, server, table, count, mark, flags...))
}

// testFullTable gives an upsert more and more room, so that the disk fills at each of its steps in turn.
func testFullTable(t *testing.T) {
	d := mount(t, "size=16m,nr_inodes=1000")
	server := peers.StartSkep(t, "--warehouse", d.dir)
	const count = 500
	for _, kind := range []string{"COPY_ON_WRITE", "MERGE_ON_READ"} {
		table := "lake." + strings.ToLower(kind)
		holds := func(mark string) bool {
			rows := strings.Fields(server.Run(t, "read", table, "--format", "csv", "--columns", "id,part,text"))[1:]
			return slices.Equal(slices.Sorted(slices.Values(rows)), slices.Sorted(strings.FieldsSeq(rowsOf(count, mark))))
		}
		mark, failures := "first", 0
		writeRows(t, server, table, count, mark, "--with", "table.type="+kind)
		for _, room := range []func(step int) (bytes, files int){
			func(step int) (int, int) { return step * 4 << 10, 1000 },
			func(step int) (int, int) { return 16 << 20, step },
		} {
			err := errors.New("not tried")
			for step := 0; err != nil && step < 100; step++ {
				next := rand.Text()
				d.fill(room(step))
				if err = tryWrite(t, server, table, count, next); err == nil {
					mark = next
				} else {
					expectNoSpace(t, err)
					failures++
				}
				if !holds(mark) {
					t.Fatalf("%s has other rows than its last commit's, after: %v", table, err)
				}
				d.makeRoom()
			}
			check(t, err)
		}
		writeRows(t, server, table, count, "last")
		if t.Logf("%s: %d upserts failed and left the rows as they were", kind, failures); failures == 0 || !holds("last") {
			t.Error("none did, or the last one is not there")
		}
	}
}

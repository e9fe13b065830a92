//go:build bench

package bench

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	cli "github.com/beltran/gohive/hiveserver"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/huditest"
	"github.com/skep-lake/skep/test/peers"
)

// An hs2Session is a client of the HiveServer2 endpoint that fetches as beeline does, 1,000 rows at a time.
type hs2Session struct {
	*cli.TCLIServiceClient
	t      *testing.T
	handle *cli.TSessionHandle
}

func openHS2(t *testing.T, address string) *hs2Session {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	transport := thrift.NewTBufferedTransport(thrift.NewTSocketFromConnConf(socket, nil), 64<<10)
	s := &hs2Session{TCLIServiceClient: cli.NewTCLIServiceClientFactory(transport, thrift.NewTBinaryProtocolFactoryConf(nil)), t: t}
	opened, err := s.OpenSession(t.Context(), cli.NewTOpenSessionReq())
	s.check(opened, err)
	s.handle = opened.SessionHandle
	return s
}

func (s *hs2Session) check(reply interface{ GetStatus() *cli.TStatus }, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	} else if message := reply.GetStatus().GetErrorMessage(); message != "" {
		s.t.Fatal(message)
	}
}

func (s *hs2Session) fetch(operation *cli.TOperationHandle, want int) {
	rows := 0
	for more := operation.HasResultSet; more; {
		reply, err := s.FetchResults(s.t.Context(), &cli.TFetchResultsReq{OperationHandle: operation, MaxRows: 1000})
		s.check(reply, err)
		rows, more = rows+len(reply.Results.Columns[0].StringVal.Values), reply.GetHasMoreRows()
	}
	s.check(s.CloseOperation(s.t.Context(), &cli.TCloseOperationReq{OperationHandle: operation}))
	if rows != want {
		s.t.Fatalf("got %d rows, want %d", rows, want)
	}
}

func (s *hs2Session) statement(text string, rows int) func() {
	return func() {
		reply, err := s.ExecuteStatement(s.t.Context(), &cli.TExecuteStatementReq{SessionHandle: s.handle, Statement: text})
		s.check(reply, err)
		s.fetch(reply.OperationHandle, rows)
	}
}

func (s *hs2Session) columns(database, table string, rows int) func() {
	return func() {
		reply, err := s.GetColumns(s.t.Context(), &cli.TGetColumnsReq{
			SessionHandle: s.handle, SchemaName: new(cli.TPatternOrIdentifier(database)), TableName: new(cli.TPatternOrIdentifier(table)),
		})
		s.check(reply, err)
		s.fetch(reply.OperationHandle, rows)
	}
}

// TestBenchCommands times the commands of sync and migration and the usual HiveServer2 statements, once
// each, on local disk. With -short it is only a trial.
func TestBenchCommands(t *testing.T) {
	folder, partitions, tables, added := 300, 100_000, 10_000, 2000
	if testing.Short() {
		partitions, tables = 20_000, 2000
	}
	postgres, root := peers.StartPostgres(t), t.TempDir()
	skep := peers.StartSkep(t, "--database-url", postgres.NewDatabase(t), "--data-root", filepath.Dir(root))
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	fmt.Fprintln(out, "work\ttime\tthe command's memory")
	command := func(label string, args ...string) {
		result := peers.Measure(t, skep.Command(t, args...))
		if result.Err != nil {
			t.Fatalf("%s: %v\n%.2000s", label, result.Err, result.Stdout)
		}
		fmt.Fprintf(out, "%s\t%v\t%d MB\n", label, result.Elapsed.Round(time.Millisecond), result.PeakMemory>>20)
	}
	timed := func(label string, run func()) {
		start := time.Now()
		run()
		fmt.Fprintf(out, "%s\t%v\t\n", label, time.Since(start).Round(100*time.Microsecond))
	}

	for n := range folder {
		kind := []hudi.TableType{hudi.CopyOnWrite, hudi.CopyOnWrite, hudi.MergeOnRead}[n%3]
		table := huditest.Create(t, filepath.Join(root, "folder.db", fmt.Sprint("t", n)), syncColumns(), "p", hudi.PropType+"="+string(kind))
		table.Commit(strings.Split("0123456789", "")...)
	}
	command(fmt.Sprintf("skep sync of %d new tables of 10 partitions, a third merge-on-read", folder), "sync", root)
	command("the same with nothing to do", "sync", root)

	large := newSyncTable(t, "large")
	large.touch(0, partitions)
	large.Forget(large.touch(1, 0))
	command(fmt.Sprintf("skep sync of a new table of %d partitions", partitions), "sync", large.Dir, "--as", "large.t")
	command("skep sync --check of it", "sync", large.Dir, "--as", "large.t", "--check")
	command("skep export of all that to another skep", "export", peers.StartSkep(t, "--database-url", postgres.NewDatabase(t)).URI)

	s, client := openHS2(t, skep.HS2Addr), peers.Client(t, skep.URI)
	model, err := client.Table(t.Context(), large.name)
	large.check(err)
	s.statement("CREATE DATABASE many", 0)()
	names := make([]string, tables)
	for n := range names {
		names[n] = fmt.Sprint("t", n)
	}
	large.check(inParallel(names, func(name string) error {
		return client.CreateTable(t.Context(), &catalog.Table{Database: "many", Name: name, Type: catalog.VirtualView, Storage: &catalog.StorageDescriptor{Columns: model.Storage.Columns}})
	}))
	width := len(model.Storage.Columns)
	timed(fmt.Sprintf("SHOW TABLES, %d tables", tables), s.statement("SHOW TABLES IN many", tables))
	timed("getColumns of one of them", s.columns("many", "t7", width))
	timed("getColumns of all of them", s.columns("many", "%", tables*width))
	timed(fmt.Sprintf("SHOW PARTITIONS, %d partitions", partitions), s.statement("SHOW PARTITIONS large.t", partitions))

	var specs strings.Builder
	for n := range added {
		fmt.Fprintf(&specs, " PARTITION (p='new%d')", n)
	}
	timed(fmt.Sprintf("ADD of %d partitions, with their directories", added), s.statement("ALTER TABLE large.t ADD IF NOT EXISTS"+specs.String(), 0))
	timed("DROP of those, by a comparison", s.statement("ALTER TABLE large.t DROP PARTITION (p>='new')", 0))
	timed("MSCK REPAIR, which finds them again", s.statement("MSCK REPAIR TABLE large.t", added))
	s.statement("CREATE EXTERNAL TABLE large.u (id bigint) PARTITIONED BY (p string) LOCATION '"+large.Dir+"'", 0)()
	timed(fmt.Sprintf("MSCK REPAIR, which adds all %d", partitions+added), s.statement("MSCK REPAIR TABLE large.u", partitions+added))
}

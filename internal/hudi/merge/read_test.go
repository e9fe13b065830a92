package merge_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/avro"
	"github.com/skep-lake/skep/internal/batchtest"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/logfile"
	"github.com/skep-lake/skep/internal/hudi/merge"
	"github.com/skep-lake/skep/internal/parquetfile"
	"github.com/skep-lake/skep/internal/storage/backend"
)

// A group is one file group, laid out block by block. Rows are "key:ts:value", and the value "gone"
// marks one deleted. Commits 1 to 8 have completed, and 9 has not.
type group struct {
	t   *testing.T
	log []byte
	// positions are the rows of the base file that a data block changes, as Hudi 1.x gives them.
	positions []uint32
	// skipped, if set, gives each base row a row group of its own, and skips the one with this value.
	skipped string
}

const groupColumns = "_hoodie_record_key STRING, ts BIGINT, v STRING, _hoodie_is_deleted BOOLEAN"

func (g *group) check(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *group) rows(text string) *batch.Batch {
	b := batch.New(batchtest.Schema(g.t, groupColumns))
	for row := range strings.FieldsSeq(text) {
		for i, value := range append(strings.Split(row, ":"), strconv.FormatBool(strings.HasSuffix(row, "gone"))) {
			g.check(b.Columns[i].Parse(value))
		}
	}
	return b
}

func appendSized(dst, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(data))), data...)
}

func (g *group) block(kind logfile.BlockType, header logfile.Header, content []byte) *group {
	be := binary.BigEndian
	body := be.AppendUint32(be.AppendUint32(be.AppendUint32(nil, 1), uint32(kind)), uint32(len(header)))
	for key, value := range header {
		body = appendSized(be.AppendUint32(body, uint32(key)), []byte(value))
	}
	body = be.AppendUint32(append(be.AppendUint64(body, uint64(len(content))), content...), 0)
	g.log = be.AppendUint64(append(be.AppendUint64(append(g.log, logfile.Magic...), uint64(len(body)+8)), body...), uint64(len(body)+14))
	return g
}

func (g *group) data(commit, rows string, compacted ...string) *group {
	b := g.rows(rows)
	text, err := avro.Format("t", b.Schema)
	g.check(err)
	content := binary.BigEndian.AppendUint32([]byte{0, 0, 0, 3}, uint32(b.Len()))
	for row := range b.Len() {
		content = appendSized(content, avro.NewEncoder().Row(b, row))
	}
	header := logfile.Header{logfile.HeaderInstant: commit, logfile.HeaderSchema: text, logfile.HeaderCompacted: strings.Join(compacted, ",")}
	if g.positions != nil {
		bitmap, err := roaring.BitmapOf(g.positions...).ToBytes()
		g.check(err)
		header[logfile.HeaderPositions] = base64.StdEncoding.EncodeToString(append([]byte{1, 11: 0}, bitmap...))
		header[logfile.HeaderPositionsBase] = "1"
	}
	return g.block(logfile.AvroBlock, header, content)
}

// delete logs a delete of k whose ordering value is a long, or an int if it is 0.
func (g *group) delete(commit string, ordering int64) *group {
	entry := []byte{2, 2, 2, 'k'}
	entry = binary.AppendVarint(append(entry, 0, byte(4+2*min(ordering, 1))), ordering)
	return g.block(logfile.DeleteBlock, logfile.Header{logfile.HeaderInstant: commit}, appendSized([]byte{0, 0, 0, 3}, append(entry, 0)))
}

// read merges the log with a base file. Commit 2 says that it wrote the log's first claimed bytes.
func (g *group) read(base string, claimed int, properties ...string) (string, error) {
	ctx := g.t.Context()
	files, err := backend.Open(ctx, g.t.TempDir(), nil)
	g.check(err)
	var parquet bytes.Buffer
	stored := g.rows(base)
	opts := merge.Options{Columns: stored.Schema[2:3], Table: hudi.Schema{Columns: stored.Schema[1:]}}
	groupRows := stored.Len()
	if g.skipped != "" {
		groupRows = 1
		opts.Skip = func(rangeOf func(string) merge.Range) bool { return string(rangeOf("v").Bounds.Bytes(0)) == g.skipped }
	}
	w, err := parquetfile.NewWriter(&parquet, stored.Schema, parquetfile.Options{RowGroupSize: 1})
	g.check(err)
	for row := 0; row < stored.Len(); row += groupRows {
		g.check(w.Write(stored.Slice(row, row+groupRows)))
	}
	g.check(w.Close())
	config, err := hudi.ParseConfig([]byte("hoodie.table.name=t\nhoodie.table.version=6\nhoodie.table.precombine.field=ts\n" + strings.Join(properties, "\n")))
	g.check(err)
	const logName = ".f_1.log.1_0-0-0"
	contents := map[string]string{"f_0-0-0_1.parquet": parquet.String(), logName: string(g.log), config.TimelineDir + "/9.deltacommit.inflight": ""}
	for commit := 1; commit < 9; commit++ {
		contents[fmt.Sprintf("%s/%d.deltacommit", config.TimelineDir, commit)] = ""
	}
	contents[config.TimelineDir+"/2.deltacommit"] = fmt.Sprintf(`{"partitionToWriteStats": {"": [{"path": %q, "numWrites": 1, "totalWriteBytes": %d}]}}`, logName, claimed)
	for _, key := range slices.Sorted(maps.Keys(config.Properties)) {
		contents[hudi.PropertiesFile] += key + "=" + config.Properties[key] + "\n"
	}
	writeAll(g.t, files.Root().Path, contents)
	table, err := hudi.Open(ctx, files)
	g.check(err)
	view, err := table.View(ctx, "")
	g.check(err)
	found, err := view.Slices(ctx, "")
	g.check(err)
	var rows []string
	for b, err := range merge.Read(ctx, view, found[0], opts) {
		if err != nil {
			return "", err
		}
		for row := range b.Len() {
			rows = append(rows, string(b.Columns[0].Bytes(row)))
		}
	}
	slices.Sort(rows)
	return strings.Join(rows, " "), nil
}

func TestRules(t *testing.T) {
	rules := [][]string{
		{},
		{hudi.PropPayloadClass + "=" + merge.DefaultPayload},
		{hudi.PropPayloadClass + "=" + merge.EventTimePayload},
		{"hoodie.table.version=8", hudi.PropMergeMode + "=COMMIT_TIME_ORDERING"},
		{"hoodie.table.version=9", hudi.PropMergeMode + "=EVENT_TIME_ORDERING"},
	}
	for name, c := range map[string]struct {
		log  func(*group) *group
		want string // under each rule
	}{
		"a tie":                        {func(g *group) *group { return g.data("2", "k:10:a k:10:b") }, "b,b,b,b,b"},
		"older than the base":          {func(g *group) *group { return g.data("2", "k:5:a") }, "a,base,base,a,base"},
		"older than the log":           {func(g *group) *group { return g.data("2", "k:20:a").data("3", "k:15:b") }, "a,a,a,b,a"},
		"a delete by arrival":          {func(g *group) *group { return g.data("2", "k:20:a").delete("3", 0) }, ",,,,"},
		"a delete older than the log":  {func(g *group) *group { return g.data("2", "k:20:a").delete("3", 15) }, "a,a,a,,a"},
		"a delete older than the base": {func(g *group) *group { return g.delete("2", 5) }, ",,,,base"},
		"a row older than a delete":    {func(g *group) *group { return g.delete("2", 30).data("3", "k:20:a") }, "a,a,a,a,"},
		"an old delete after a delete": {func(g *group) *group { return g.delete("2", 0).delete("3", 5) }, ",,,,"},
		"an old row marked deleted":    {func(g *group) *group { return g.data("2", "k:5:gone") }, ",base,,,base"},
	} {
		var got []string
		for _, properties := range rules {
			g := c.log(&group{t: t})
			rows, err := g.read("k:10:base", 0, properties...)
			g.check(err)
			got = append(got, rows)
		}
		if strings.Join(got, ",") != c.want {
			t.Errorf("%s: got %q, want %s", name, got, c.want)
		}
	}
}

func TestWhichBlocksCount(t *testing.T) {
	rollback := func(g *group, target string) *group {
		g.log = logfile.AppendRollbackBlock(g.log, "8", target)
		return g
	}
	cut := func(g *group) *group { g.log = g.log[:len(g.log)-20]; return g }
	start := func() *group { return &group{t: t} }
	whole := len(start().data("2", "k:1:a").log)
	for name, c := range map[string]struct {
		log        *group
		claimed    int
		properties []string
		want       string
	}{
		"pending":              {log: start().data("9", "k:1:a"), want: "base twin"},
		"rolled back":          {log: rollback(start().data("2", "k:1:a n:1:new"), "2").data("2", "k:1:b"), want: "b twin"},
		"compacted":            {log: start().data("2", "k:1:a").data("3", "n:1:a").data("4", "k:1:later").data("5", "k:1:c n:1:c", "2", "3"), want: "c later twin"},
		"left by a failure":    {log: cut(start().data("2", "k:1:a").data("9", "k:2:b")).data("3", "n:1:new"), claimed: whole, want: "a new twin"},
		"committed, then cut":  {log: cut(start().data("2", "k:1:a")), claimed: whole, want: ".f_1.log.1_0-0-0: bytes 0 to"},
		"committed, then lost": {log: start(), claimed: whole, want: "the file is empty, where commit 2 wrote rows"},
		"HFile":                {log: start().block(logfile.HFileBlock, logfile.Header{logfile.HeaderInstant: "2"}, nil), want: "an HFile log block"},
		"a foreign payload":    {log: start().data("2", "k:1:a"), properties: []string{hudi.PropPayloadClass + "=com.example.Sum"}, want: "=com.example.Sum"},
		"bootstrapped":         {log: start(), properties: []string{hudi.PropBootstrapPath + "=/old"}, want: "bootstrapped from /old"},
	} {
		got, err := c.log.read("k:1:base k:1:twin", c.claimed, c.properties...)
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestSkippingARowGroupChangesNoOtherRowOfARepeatedKey(t *testing.T) {
	for _, mode := range []string{"COMMIT_TIME_ORDERING", "EVENT_TIME_ORDERING"} {
		for _, c := range []struct {
			positions     []uint32
			skipped, want string
		}{
			{nil, "first", "new second"},
			{nil, "second", "new"},
			{[]uint32{0}, "first", "new second"},
			{[]uint32{1}, "first", "new"},
			{[]uint32{1}, "second", "first new"},
			{[]uint32{1}, "", "first new"},
		} {
			g := &group{t: t, positions: c.positions, skipped: c.skipped}
			got, err := g.data("2", "k:2:new").read("k:1:first k:1:second", 0, "hoodie.table.version=9", hudi.PropMergeMode+"="+mode)
			if err != nil || got != c.want {
				t.Errorf("%s, %+v: got %q, %v", mode, c, got, err)
			}
		}
	}
}

func TestManyKeysAcrossBatches(t *testing.T) {
	var base, log, want []string
	for i := range 10_000 {
		base, log = append(base, fmt.Sprintf("%d:5:old%d", i, i)), append(log, fmt.Sprintf("%d:%d:new%d", i, i%10, i))
		want = append(want, fmt.Sprint([]string{"old", "new"}[i%10/5], i))
	}
	g := (&group{t: t}).data("2", strings.Join(log, " "))
	got, err := g.read(strings.Join(base, " "), 0, hudi.PropPayloadClass+"="+merge.DefaultPayload)
	if slices.Sort(want); err != nil || got != strings.Join(want, " ") {
		t.Errorf("got %.100s, %v", got, err)
	}
}

// writeAll spares the tests the syncing that storage does.
func writeAll(t *testing.T, dir string, contents map[string]string) {
	files := fstest.MapFS{}
	for name, content := range contents {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
}

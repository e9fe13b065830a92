package hudi_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/huditest"
	"github.com/skep-lake/skep/internal/storage/backend"
)

// layOut opens a table of the given files, each "name" or "name=content".
func layOut(t *testing.T, entries ...string) (*hudi.Table, error) {
	dir, tree := t.TempDir(), fstest.MapFS{}
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	files, err := backend.Open(t.Context(), dir, nil)
	if err = errors.Join(err, os.CopyFS(dir, tree)); err != nil {
		t.Fatal(err)
	}
	return hudi.Open(t.Context(), files)
}

func propertiesOf(version int) string {
	return fmt.Sprintf("%s=hoodie.table.name=t\nhoodie.table.version=%d", hudi.PropertiesFile, version)
}

func TestLatestSlice(t *testing.T) {
	for name, c := range map[string]struct {
		version               int
		timeline, files, asOf string
		want                  string
	}{
		"a pending write":      {6, "2.commit 3.inflight", "f_0_2.parquet f_0_3.parquet g_0_3.parquet", "", "f_0_2.parquet"},
		"an archived write":    {6, "2.commit", "f_0_1.parquet", "", "f_0_1.parquet"},
		"an old pending write": {6, "1.commit.requested 2.commit", "f_0_1.parquet", "", ""},
		"a rolled back write":  {6, "1.commit 3.commit", "f_0_2.parquet", "", ""},
		"past a savepoint":     {6, "1.commit 1.savepoint 4.commit", "f_0_1.parquet f_0_3.parquet", "", "f_0_3.parquet"},
		"a past time":          {6, "1.commit 2.commit", "f_0_1.parquet f_0_2.parquet", "1", "f_0_1.parquet"},
		"logs by number":       {6, "1.deltacommit", ".f_1.log.10_0 .f_1.log.9_0 .f_1.log.1_0.cdc", "", ".f_1.log.9_0 .f_1.log.10_0"},
		"a pending compaction": {
			6, "1.deltacommit 2.compaction.requested 2.compaction.inflight 3.deltacommit",
			"f_0_1.parquet .f_1.log.1_0 f_0_2.parquet .f_2.log.1_0", "", "f_0_1.parquet .f_1.log.1_0 .f_2.log.1_0",
		},
		"a log that completed after a compaction began": {
			8, "1_1.deltacommit 2_2.deltacommit 3_6.deltacommit 4_5.commit 7.deltacommit.inflight",
			"f_0_1.parquet .f_2.log.1_0 .f_3.log.1_0 f_0_4.parquet .f_7.log.1_0", "", "f_0_4.parquet .f_3.log.1_0",
		},
		"two runs of a compaction": {
			6, `1.deltacommit 2.commit={"partitionToWriteStats":{"":[{"fileId":"f","path":"f_2_2.parquet"}]}} 3.deltacommit`,
			"f_0_1.parquet f_1_2.parquet f_2_2.parquet f_3_2.parquet", "", "f_2_2.parquet",
		},
		"two runs of a clustering": {
			6, `1.replacecommit={"partitionToWriteStats":{"":[{"fileId":"f"}]}} 2.commit`, "f_0_1.parquet g_0_1.parquet", "", "f_0_1.parquet",
		},
		"a replaced group":     {6, `1.commit 2.replacecommit={"partitionToReplaceFileIds":{"":["f"]}}`, "f_0_1.parquet g_0_2.parquet", "", "g_0_2.parquet"},
		"before its replacing": {6, `1.commit 2.replacecommit={"partitionToReplaceFileIds":{"":["f"]}}`, "f_0_1.parquet g_0_2.parquet", "1", "f_0_1.parquet"},
	} {
		entries := append(strings.Fields(c.files), propertiesOf(c.version))
		for instant := range strings.FieldsSeq(c.timeline) {
			entries = append(entries, map[int]string{6: ".hoodie/", 8: ".hoodie/timeline/"}[c.version]+instant)
		}
		table, err := layOut(t, entries...)
		if err != nil {
			t.Fatal(err)
		}
		view, err := table.View(t.Context(), c.asOf)
		if err != nil {
			t.Fatal(err)
		}
		found, err := view.Slices(t.Context(), "")
		var names []string
		for _, slice := range found {
			if slice.Base != nil {
				names = append(names, slice.Base.Name)
			}
			for _, log := range slice.Logs {
				names = append(names, log.Name)
			}
		}
		if got := strings.Join(names, " "); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	if _, err := layOut(t, "data.parquet"); !errors.Is(err, hudi.ErrNotTable) {
		t.Errorf("no properties: %v", err)
	}
	if _, err := layOut(t, propertiesOf(10)); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "table version 10") {
		t.Errorf("a later version: %v", err)
	}
	if _, err := layOut(t, hudi.PropertiesFile, strings.Replace(propertiesOf(6), "=", ".backup=", 1)); err != nil {
		t.Errorf("properties that are being rewritten: %v", err)
	}
	table, err := layOut(t, propertiesOf(6), `.hoodie/1.commit={"partitionTo`)
	if err == nil {
		_, err = table.Schema(t.Context(), "")
	}
	if err == nil || !strings.Contains(err.Error(), ".hoodie/1.commit") {
		t.Errorf("a damaged commit: %v", err)
	}
}

func TestPropertiesComeBackAsTheyWere(t *testing.T) {
	values := map[string]string{hudi.PropName: "é学生", hudi.PropVersion: "6", "a b:=#": " x\\n\n\t=${y} "}
	config, err := hudi.ParseConfig(hudi.EncodeConfig(values))
	if err != nil {
		t.Fatal(err)
	}
	if delete(config.Properties, hudi.PropChecksum); !maps.Equal(config.Properties, values) {
		t.Errorf("got %q", config.Properties)
	}
}

func FuzzTimeline(f *testing.F) {
	f.Add("20270102150405123.inflight", []byte(`{"partitionToWriteStats": {"p": [{"fileId": "f"}]}}`))
	f.Add(".f_1.log.1_0-0-0", []byte("hoodie.table.name=t\nhoodie.table.version=6"))
	bodies, _ := filepath.Glob(filepath.Join(huditest.Unzip(f, "../../reader/testdata/spark_v8_history.zip"), ".hoodie/timeline/*_*.*"))
	for _, path := range bodies {
		body, _ := os.ReadFile(path)
		f.Add(filepath.Base(path), body)
	}
	f.Fuzz(func(t *testing.T, name string, body []byte) {
		if i, ok := hudi.ParseInstant(name); ok && i.FileName() != name {
			t.Errorf("%q is read as %q", name, i.FileName())
		}
		if file, ok := hudi.ParseFileName(name); ok && !strings.Contains(name, file.Instant) {
			t.Errorf("%q is read as %+v", name, file)
		}
		_, _ = hudi.ParseConfig(body)
		_, _ = hudi.ParseBody[hudi.CommitMetadata](body)
		_, _ = hudi.ParseBody[hudi.CleanMetadata](body)
	})
}

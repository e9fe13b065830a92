package storage_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/skep-lake/skep/internal/storage"
	"github.com/skep-lake/skep/internal/storage/storagetest"
)

func TestLocal(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.FS { return storagetest.TempFS(t) })
}

func TestHookPassesOperationsThrough(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.FS {
		return storagetest.WithHook(storagetest.TempFS(t), func(storagetest.Op) error { return nil })
	})
}

func TestReplacingDropsHadoopsChecksum(t *testing.T) {
	tree := storagetest.TempFS(t)
	for _, name := range []string{"f", ".f.crc", "f"} {
		if err := tree.WriteFile(t.Context(), name, []byte("x")); err != nil {
			t.Fatal(err)
		}
	}
	if entries, err := tree.List(t.Context(), ""); err != nil || len(entries) != 1 {
		t.Fatalf("got %v, %v; want only f", entries, err)
	}
}

func location(t *testing.T, text string) storage.Location {
	t.Helper()
	l, err := storage.ParseLocation(text)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestLocationSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"/a//b/":              "file:/a/b",
		"file:///a/k=x%2Fy#?": "file:/a/k=x%2Fy#?",
		"FILE:/a/../b":        "file:/b",
		"/a/t=10:00":          "file:/a/t=10:00",
		"s3a://bucket":        "s3a://bucket/",
		"hdfs://nn:8020/t/":   "hdfs://nn:8020/t",
	} {
		if got := location(t, text).String(); got != want {
			t.Errorf("%s is spelled %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"", "file://data/t"} {
		if l, err := storage.ParseLocation(text); err == nil {
			t.Errorf("%q was read as %s", text, l)
		}
	}
}

func TestRel(t *testing.T) {
	for _, c := range []struct {
		root, other, name string
		ok                bool
	}{
		{"/w", "/w", "", true}, {"/w", "file:/w/a/b", "a/b", true}, {"/", "/w", "w", true},
		{"/w", "/w2", "", false}, {"/w", "/w/../x", "", false},
		{"s3://b/w", "s3a://b/w/t", "t", true}, {"s3://b/w", "s3://c/w/t", "", false},
	} {
		if name, ok := location(t, c.root).Rel(location(t, c.other)); name != c.name || ok != c.ok {
			t.Errorf("%s under %s: got %q, %v", c.other, c.root, name, ok)
		}
	}
}

func TestResolveFollowsLinksAboveMissingFiles(t *testing.T) {
	inside, outside := t.TempDir(), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(inside, "link")); err != nil {
		t.Fatal(err)
	}
	got, err := location(t, inside+"/link/not/yet").Resolve()
	want, _ := location(t, outside).Resolve()
	if err != nil || got != want.Join("not/yet") {
		t.Fatalf("got %s, %v", got, err)
	}
}

func TestWritesOfAnySizeMakeOneFile(t *testing.T) {
	tree, want := storagetest.TempFS(t), []byte(nil)
	file, err := tree.Create(t.Context(), "f")
	if err != nil {
		t.Fatal(err)
	}
	for i, size := range []int{0, 1 << 20, 7, 3 << 20, 1<<20 - 7, 1} {
		part := bytes.Repeat([]byte{byte(i), 'a', 'b'}, size)[:size]
		if n, err := file.Write(part); n != size || err != nil {
			t.Fatalf("wrote %d of %d bytes: %v", n, size, err)
		}
		want = append(want, part...)
	}
	if err := file.Commit(); err != nil {
		t.Fatal(err)
	}
	if got, err := tree.ReadFile(t.Context(), "f"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes that differ from the %d written: %v", len(got), len(want), err)
	}
}

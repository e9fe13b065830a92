package index

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/lock"
	"github.com/skep-lake/skep/internal/storage"
)

// The manifest is its header, a gob, and a CRC-32C of both. It is replaced whole, after the runs that it
// names are in place. No lock is taken: writers that race can at worst leave it naming a run that is gone.
const (
	dir          = lock.Dir + "/index"
	manifestName = "manifest"
	// header names the version of the manifest and the runs. An index of any other is built again.
	header = "skep index 1\n"

	// maxInline is the size up to which a run goes in the manifest, which saves requests.
	maxInline = 256 << 10
	// saveEvery bounds the commits that a new writer must catch up with, beside one that stays open.
	saveEvery = 10
)

type manifest struct {
	Global bool
	Fields []string

	Writes []string // the active timeline's, by the names of their files
	Anchor anchor

	Complete bool
	Unread   []string
	Groups   []*Group
	Numbers  uint64
	Runs     []runInfo
	Inline   [][]byte // the runs without a file, in order

	DeadSince time.Time
}

func (m *manifest) encode() ([]byte, error) {
	data := bytes.NewBufferString(header)
	err := gob.NewEncoder(data).Encode(m)
	return binary.LittleEndian.AppendUint32(data.Bytes(), crc32.Checksum(data.Bytes(), castagnoli)), err
}

func decodeManifest(data []byte) (m manifest, ok bool) {
	end := len(data) - checksumSize
	if end < len(header) || string(data[:len(header)]) != header || binary.LittleEndian.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli) {
		return m, false
	}
	return m, gob.NewDecoder(bytes.NewReader(data[len(header):end])).Decode(&m) == nil
}

// load puts the stored index in the place of this one, if it is whole and of this table.
func (x *Index) load(ctx context.Context, now *hudi.Table) bool {
	x.Close()
	data, err := x.files.ReadFile(ctx, dir+"/"+manifestName)
	m, ok := decodeManifest(data)
	if err != nil || !ok || m.Global != x.Global || !slices.Equal(m.Fields, x.fields) {
		return false
	}
	seen := &hudi.Timeline{}
	for _, name := range m.Writes {
		instant, _ := hudi.ParseInstant(name)
		seen.Instants = append(seen.Instants, instant)
	}
	runs, ok := m.runs()
	if !ok || !m.Anchor.isIn(ctx, now) {
		return false
	}
	x.seen, x.complete, x.numbers, x.runs = seen, m.Complete, m.Numbers, runs
	x.anchor, x.deadSince = m.Anchor, m.DeadSince
	for _, partition := range m.Unread {
		x.unread[partition] = true
	}
	for _, g := range m.Groups {
		x.groups[g.GroupID], x.byNumber[g.Number] = g, g
	}
	return true
}

func (m *manifest) runs() (runs []*run, ok bool) {
	inline := m.Inline
	for _, info := range m.Runs {
		r := &run{runInfo: info}
		if r.Name == "" && len(inline) > 0 {
			r.data, inline = inline[0], inline[1:]
		}
		if r.Bits > maxBits || r.offsetsAt() < 0 || r.Name == "" && int64(len(r.data)) != r.Size {
			return nil, false
		}
		runs = append(runs, r)
	}
	return runs, true
}

// IsDue reports whether it is time to Save: after a writer's first commit, and then now and then.
func (x *Index) IsDue() bool { return x.unsaved >= saveEvery || x.unsaved > 0 && !x.saved }

// HasUnsaved reports whether there has been a commit since the last Save.
func (x *Index) HasUnsaved() bool { return x.unsaved > 0 }

// IsRecent is false once others have gone on so far that what they have stored is better.
func (x *Index) IsRecent(now *hudi.Timeline) bool {
	return len(now.Filter(func(i hudi.Instant) bool { return i.IsCommit() && i.Time > x.anchor.Time })) < saveEvery
}

// Save stores the index as Committed has left it, and deletes the files that it no longer needs. If it
// fails, later writers have more to catch up with.
func (x *Index) Save(ctx context.Context) error {
	x.unsaved, x.saved = 0, true
	err := x.save(ctx, keepDead)
	if errors.Is(err, ErrUnusable) {
		x.Close()
	}
	return err
}

func (x *Index) save(ctx context.Context, patience time.Duration) error {
	if err := x.settle(ctx); err != nil {
		return err
	}
	if err := x.dropDead(ctx, patience); err != nil {
		return err
	}
	if _, err := hudi.Each(ctx, x.runs, x.upload); err != nil {
		return err
	}
	unused, err := x.list(ctx)
	if err != nil {
		return err
	}
	delete(unused, manifestName)
	for _, r := range x.runs {
		if r.Name != "" && !unused[r.Name] { // another writer has stored its own index, so go on from that
			x.Close()
			return nil
		}
		delete(unused, r.Name)
	}
	data, err := x.manifest().encode()
	if err == nil {
		err = x.files.WriteFile(ctx, dir+"/"+manifestName, data)
	}
	if errors.Is(err, fs.ErrNotExist) { // another writer has stored its own, and deleted our temporary file
		return nil
	} else if err != nil {
		return err
	}
	return x.remove(ctx, unused)
}

func (x *Index) list(ctx context.Context) (names map[string]bool, err error) {
	listed, err := x.files.List(ctx, dir)
	names = map[string]bool{}
	for _, file := range listed {
		names[file.Name] = true
	}
	return names, err
}

func (x *Index) remove(ctx context.Context, names map[string]bool) error {
	_, err := hudi.Each(ctx, slices.Collect(maps.Keys(names)), func(ctx context.Context, name string) (string, error) {
		return name, x.files.Remove(ctx, dir+"/"+name)
	})
	return err
}

// upload gives a run a file, unless it has one or is small.
func (x *Index) upload(ctx context.Context, r *run) (_ *run, err error) {
	if r.Name != "" || r.Size <= min(maxInline, x.budget.Bytes) {
		return r, nil
	}
	name := rand.Text() + ".run"
	var file storage.Writer
	if file, err = x.files.Create(ctx, dir+"/"+name); err != nil {
		return r, err
	}
	defer file.Abort()
	if _, err = file.Write(r.data); err == nil {
		err = file.Commit()
	}
	if err == nil {
		r.Name = name
	}
	return r, err
}

func (x *Index) manifest() *manifest {
	m := &manifest{
		Global: x.Global, Fields: x.fields, Anchor: x.anchor, Complete: x.complete, Unread: slices.Collect(maps.Keys(x.unread)),
		Groups: slices.Collect(maps.Values(x.groups)), Numbers: x.numbers, DeadSince: x.deadSince,
	}
	for _, instant := range x.seen.Instants {
		if instant.Action.Writes() {
			m.Writes = append(m.Writes, instant.FileName())
		}
	}
	for _, r := range x.runs {
		if m.Runs = append(m.Runs, r.runInfo); r.Name == "" {
			m.Inline = append(m.Inline, r.data)
		}
	}
	return m
}

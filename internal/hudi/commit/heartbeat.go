package commit

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/lock"
	"github.com/skep-lake/skep/internal/storage"
)

const (
	heartbeatDir = hudi.MetaDir + "/.heartbeat"
	// ownersDir has a file for each instant that a skep process runs, which that process keeps locked.
	ownersDir = lock.Dir + "/owners"

	heartbeatExpiry = 2 * time.Minute // as in Hudi
	// silenceExpiry is for a Java writer that takes itself to be alone, and so has no heartbeat.
	silenceExpiry = time.Hour
)

// heartbeatTerm leaves a minute of heartbeatExpiry for clocks that differ.
var heartbeatTerm = lock.Term{RenewEvery: 15 * time.Second, TrustFor: time.Minute}

// heartbeat tells other writers, Java's too, that an instant is being worked on.
type heartbeat struct {
	lock.Held
	owner io.Closer // nil on a store without locks
}

func startHeartbeat(ctx context.Context, files storage.FS, instant string) (*heartbeat, error) {
	owner, err := files.TryLock(ctx, ownersDir+"/"+instant)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	beat := func(ctx context.Context) error { return files.WriteFile(ctx, heartbeatDir+"/"+instant, nil) }
	return &heartbeat{heartbeatTerm.Keep(ctx, beat, func(context.Context) error { return nil }), owner}, beat(ctx)
}

// end leaves the files in place, where they show the instant to be dead.
func (h *heartbeat) end(ctx context.Context) {
	h.Release(ctx)
	if h.owner != nil {
		_ = h.owner.Close()
	}
}

// IsAbandoned reports whether nobody is at work on a pending instant. A plan that is only requested
// waits for whoever runs it.
func (l *Locked) IsAbandoned(ctx context.Context, instant hudi.Instant) (bool, error) {
	owner := ownersDir + "/" + instant.Time
	if _, err := l.FS.Stat(ctx, owner); err == nil {
		held, err := l.FS.TryLock(ctx, owner)
		switch {
		case err == nil:
			return true, held.Close()
		case errors.Is(err, fs.ErrExist):
			return false, nil
		case !errors.Is(err, errors.ErrUnsupported):
			return false, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	beat, err := l.FS.Stat(ctx, heartbeatDir+"/"+instant.Time)
	if !errors.Is(err, fs.ErrNotExist) {
		return err == nil && time.Since(beat.ModTime) > heartbeatExpiry, err
	}
	if planned, err := l.isPlanned(ctx, instant); err != nil || planned && instant.State == hudi.Requested {
		return err == nil, err
	}
	return l.isSilent(ctx, instant)
}

// isSilent reports whether an instant, its markers and the files that they name have all gone
// unchanged for silenceExpiry.
func (l *Locked) isSilent(ctx context.Context, instant hudi.Instant) (bool, error) {
	isRecent := func(t time.Time) bool { return time.Since(t) <= silenceExpiry }
	if isRecent(instant.ModTime) {
		return false, nil
	}
	markers, err := readMarkers(ctx, l.FS, instant.Time, "")
	if errors.Is(err, fs.ErrNotExist) { // its writer is tidying up
		return false, nil
	} else if err != nil || slices.ContainsFunc(markers, func(m marker) bool { return isRecent(m.made) }) {
		return false, err
	}
	changes, err := hudi.Each(ctx, markers, func(ctx context.Context, m marker) (time.Time, error) {
		file, err := l.FS.Stat(ctx, m.path)
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return file.ModTime, err
	})
	return err == nil && !slices.ContainsFunc(changes, isRecent), err
}

// isPlanned reports whether an instant is a table service, whose plan outlives a failed run.
func (l *Locked) isPlanned(ctx context.Context, instant hudi.Instant) (bool, error) {
	switch instant.Action {
	case hudi.ActionCommit, hudi.ActionDeltaCommit:
		return false, nil
	case hudi.ActionReplaceCommit:
		plan, err := l.ReplacePlan(ctx, instant)
		return err == nil && plan.Clustering != nil, err
	}
	return true, nil
}

// removeTraces removes the markers and the heartbeat of an instant that has completed or been undone.
func removeTraces(ctx context.Context, files storage.FS, instant string, hasOwner bool) error {
	names := []string{markersDir + "/" + instant, heartbeatDir + "/" + instant}
	if hasOwner {
		names = append(names, ownersDir+"/"+instant)
	}
	return hudi.ForEach(ctx, names, func(ctx context.Context, name string) error {
		if name == names[0] {
			return files.RemoveAll(ctx, name)
		}
		return files.Remove(ctx, name)
	})
}

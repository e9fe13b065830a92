package hivesync

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/options"
)

const (
	paramDropping = "skep.sync.dropping"
	// leaseLength is twice the longest that a client waits for a call. No drop starts in its second half.
	leaseLength = 20 * time.Minute
)

// A lease is the time, in nanoseconds, by which a sync's drops are over. It also tells syncs apart.
type lease int64

func (l lease) end() time.Time { return time.Unix(0, int64(l)) }

// A notice in an entry says that partitions are being dropped from it.
//
// A drop is the one step that can hide rows. A later commit may write the partition again, and its
// sync may find it still listed and record that commit just before the drop lands. So:
//
//   - A sync posts a notice before it drops, and its drops are conditional on the entry staying as it
//     then is. skep thus refuses them once another sync has recorded a commit.
//   - A sync that records a commit beside a notice compares once more, which finds a drop that landed
//     between its look and its record.
//   - While there is a notice, every sync compares from the checkpoint in it. That repairs a late drop
//     on Hive, which takes no condition, and the work of a sync that was killed.
//   - A lease is taken out only by a comparison that began after its drops were over.
//
// No sync waits for another, and one that drops nothing pays nothing.
type notice struct {
	since  checkpoint
	leases []lease
}

func noticeOf(entry *catalog.Table) notice {
	parts := strings.Split(entry.Parameters[paramDropping], ";")
	if len(parts) != 4 {
		return notice{}
	}
	n := notice{since: checkpoint{parts[0], parts[1], parts[2]}}
	for _, text := range options.Split(parts[3]) {
		end, _ := strconv.ParseInt(text, 10, 64) // what is no number has ended
		n.leases = append(n.leases, lease(end))
	}
	return n
}

func (n notice) String() string {
	if len(n.leases) == 0 {
		return ""
	}
	ends := make([]string, len(n.leases))
	for i, l := range n.leases {
		ends[i] = strconv.FormatInt(int64(l), 10)
	}
	return strings.Join([]string{n.since.commit, n.since.completion, n.since.pending, strings.Join(ends, ",")}, ";")
}

func (n notice) recordIn(entry *catalog.Table) { setParameter(entry, paramDropping, n.String()) }

// stillOpen leaves out the leases whose drops were over before this comparison began.
func (c *comparison) stillOpen(n notice) notice {
	n.leases = slices.DeleteFunc(n.leases, func(l lease) bool { return slices.Contains(c.finished, l) || l.end().Before(c.started) })
	return n
}

func (c *comparison) dropPartitions(ctx context.Context, exec executor, e *entry) error {
	if len(e.drop) == 0 {
		return nil
	}
	current, err := c.announce(ctx, e)
	if err != nil {
		return err
	}
	if err := c.checkUnwritten(ctx, e.droppedPaths); err != nil {
		return err
	}
	for batch := range c.batches(e.drop) {
		if time.Until(c.lease.end()) < leaseLength/2 {
			return errRaced // the next attempt takes a new lease for the rest
		}
		if err := exec.dropPartitions(ctx, current, batch); err != nil {
			return err
		}
	}
	return nil
}

// announce posts a notice, and returns the entry as it then is.
func (c *comparison) announce(ctx context.Context, e *entry) (*catalog.Table, error) {
	current, err := c.reread(ctx, e)
	if err != nil {
		return nil, err
	}
	if c.lease == 0 {
		c.lease = lease(time.Now().Add(leaseLength).UnixNano())
	}
	n := noticeOf(current)
	if len(n.leases) == 0 {
		n.since = checkpointOf(current)
	}
	n = c.stillOpen(n)
	n.leases = append(n.leases, c.lease)
	posted := current.Clone()
	n.recordIn(posted)
	n.recordIn(e.wanted)
	if err := (hms{c.catalog}).redefine(ctx, current, posted); err != nil {
		return nil, err
	}
	return c.reread(ctx, e)
}

// checkUnwritten looks for a commit whose sync may have read the entry before the notice was there. On
// Hive that sync would write the entry back without it.
func (c *comparison) checkUnwritten(ctx context.Context, paths []string) error {
	now, err := c.table.Reload(ctx)
	if err != nil {
		return err
	}
	written := verdicts{}
	if _, err := readChanges(ctx, now, checkpointAt(c.table).unsynced(now), written); err != nil {
		return err
	}
	if slices.ContainsFunc(paths, func(path string) bool { return written[path] == live }) {
		return errRaced
	}
	return nil
}

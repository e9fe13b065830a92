//go:build soak

package soak

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/proxytest"
	"github.com/skep-lake/skep/test/peers"
)

// A replica has a proxy in front of it, and another between it and PostgreSQL.
type replica struct {
	*peers.Server
	front, back *proxytest.Proxy
	client      client
	flags       []string
}

type cluster struct {
	t        *testing.T
	postgres *postgres
	replicas []*replica
}

func startCluster(t *testing.T) *cluster {
	c, warehouse := &cluster{t: t, postgres: startPostgres(t, t.TempDir())}, t.TempDir()
	for range 3 {
		back, url := proxytest.Postgres(t, c.postgres.url())
		// No lock expires within a run, so each one that is gone counts as lost.
		r := &replica{front: proxytest.Start(t, "tcp", ""), back: back, flags: []string{"--database-url", url, "--warehouse", warehouse, "--lock-timeout", "24h"}}
		r.start(t)
		r.client = dial(t, r.front.Addr)
		c.replicas = append(c.replicas, r)
	}
	return c
}

func (r *replica) start(t *testing.T) {
	r.Server = peers.StartSkep(t, r.flags...)
	r.front.Retarget(r.ThriftAddr)
	server := r.Server
	t.Cleanup(func() {
		if _, after, found := strings.Cut(server.Log(), "panic"); found {
			t.Errorf("a replica logged a panic%.3000s", after)
		}
	})
}

// awaitService returns once each replica but one, which may be nil, commits a change and says that it is ready.
func (c *cluster) awaitService(but *replica) (took time.Duration) {
	for _, r := range c.replicas {
		if r == but {
			continue
		}
		took += eventually(c.t, "a replica to serve", func(ctx context.Context) error {
			lock, err := r.client.Lock(ctx, lockRequest(catalog.LockTarget{Database: "probe"}, "probe"))
			if err == nil {
				err = r.client.Unlock(ctx, lock.ID)
			}
			if err == nil && statusOf(r.URL+"/readyz") != http.StatusOK {
				err = errors.New("it works, but is not ready")
			}
			return err
		})
	}
	return took
}

func (c *cluster) withoutPostgres() {
	for _, r := range c.replicas {
		expectStatus(c.t, r.URL+"/readyz", http.StatusServiceUnavailable)
		expectStatus(c.t, r.URL+"/healthz", http.StatusOK)
	}
	c.postgres.start(c.t)
}

// A fault strikes, and returns what ends it, if it lasts. Meanwhile the other replicas must go on serving.
type fault struct {
	name   string
	strike func(c *cluster, r *replica) (end func())
}

var faults = []fault{
	{"replica killed", func(c *cluster, r *replica) func() {
		r.Signal(c.t, syscall.SIGKILL)
		return func() { r.start(c.t) }
	}},
	{"replica sent SIGTERM", func(c *cluster, r *replica) func() {
		r.Signal(c.t, syscall.SIGTERM)
		return func() {
			if code := r.ExitCode(c.t, patience); code != 0 {
				c.t.Errorf("exit code %d after SIGTERM:\n%s", code, r.Log())
			}
			r.start(c.t)
		}
	}},
	{"replica frozen", func(c *cluster, r *replica) func() {
		r.Signal(c.t, syscall.SIGSTOP)
		return func() { r.Signal(c.t, syscall.SIGCONT) }
	}},
	{"PostgreSQL restarted", func(c *cluster, _ *replica) func() {
		check(c.t, c.postgres.Close())
		c.withoutPostgres()
		return nil
	}},
	{"PostgreSQL crashed", func(c *cluster, _ *replica) func() {
		c.postgres.crash(c.t)
		c.withoutPostgres()
		return nil
	}},
	{"clients' connections cut", func(_ *cluster, r *replica) func() { return keepCutting(r.front) }},
	{"connections to PostgreSQL cut", func(_ *cluster, r *replica) func() { return keepCutting(r.back) }},
	{"clients' connections black-holed", func(_ *cluster, r *replica) func() {
		r.front.BlackHole()
		return r.front.Heal
	}},
	{"connections to PostgreSQL black-holed", func(c *cluster, r *replica) func() {
		r.back.BlackHole()
		return func() {
			expectStatus(c.t, r.URL+"/readyz", http.StatusServiceUnavailable)
			r.back.Heal()
		}
	}},
}

// keepCutting cuts often, so that some cuts fall between a commit and its reply.
func keepCutting(proxy *proxytest.Proxy) (end func()) {
	for range 40 {
		proxy.Cut()
		time.Sleep(25 * time.Millisecond)
	}
	return nil
}

func TestReplicasUnderFaults(t *testing.T) {
	t.Parallel()
	c, r := startCluster(t), rand.New(rand.NewPCG(*seed, 1<<32))
	l := startLoad(t, []client{c.replicas[0].client, c.replicas[1].client, c.replicas[2].client})
	count := *rounds
	if testing.Short() {
		count = 1
	}
	others, all := map[string]time.Duration{}, map[string]time.Duration{}
	for range count {
		for _, i := range r.Perm(len(faults)) {
			l.awaitProgress()
			f, victim := faults[i], c.replicas[r.IntN(len(c.replicas))]
			if end := f.strike(c, victim); end != nil {
				others[f.name] = max(others[f.name], c.awaitService(victim))
				time.Sleep(300 * time.Millisecond)
				end()
			}
			all[f.name] = max(all[f.name], c.awaitService(nil))
		}
	}
	l.awaitProgress()
	l.finish()
	t.Logf("each fault struck %d times; the longest waits for service:", count)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Logf("  %-38s others, during it: %4.1f s   all, after it: %4.1f s", name, others[name].Seconds(), all[name].Seconds())
	}
}

// awaitProgress keeps a history from passing because nothing happened in it.
func (l *load) awaitProgress() {
	changed, granted, renames := l.changed.Load(), l.granted.Load(), l.renames.Load()
	eventually(l.t, "the load to make changes, take the lock and rename", func(context.Context) error {
		if l.changed.Load() < changed+20 || l.granted.Load() < granted+2 || l.renames.Load() == renames {
			return errors.New("too few")
		}
		return nil
	})
}

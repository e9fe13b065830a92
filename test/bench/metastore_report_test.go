//go:build bench

package bench

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/skep-lake/skep/test/peers"
)

// geometricMeans counts each listing once: first as a repeated call, then as one that follows a change.
func geometricMeans(logRatios map[string]float64) (repeated, fresh float64) {
	var calls float64
	for call, logRatio := range logRatios {
		if !strings.HasSuffix(call, afterChange) {
			calls++
			repeated += logRatio
			fresh += cmp.Or(logRatios[call+afterChange], logRatio)
		}
	}
	return math.Exp(repeated / calls), math.Exp(fresh / calls)
}

func printCalls(t *testing.T, heats []heat, contenders []*contender) {
	skep, hives := contenders[0], contenders[1:]
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(title string, cell func(c *contender) string) {
		fmt.Fprintf(out, "\n%s\t", title)
		for _, c := range contenders {
			fmt.Fprintf(out, "%s\t", cell(c))
		}
	}
	row("ms", func(c *contender) string { return c.process.Name() })
	logRatios := map[string]float64{}
	for _, h := range heats {
		for _, call := range h.calls {
			row(call, func(c *contender) string { return fmt.Sprintf("%.3f", c.best[call].Seconds()*1000) })
			if len(hives) > 0 {
				ratio := float64(min(hives[0].best[call], hives[1].best[call])) / float64(skep.best[call])
				logRatios[call] = math.Log(ratio)
				fmt.Fprintf(out, "%.1fx\t", ratio)
			}
		}
	}
	row("peak memory, MB", func(c *contender) string { return fmt.Sprint(peers.PeakMemory(c.process.PID()) / 1e6) })
	fmt.Fprintln(out)
	if len(hives) > 0 {
		repeated, fresh := geometricMeans(logRatios)
		fmt.Fprintf(out, "geometric mean against the faster Hive: %.1fx; with the listings after a change instead: %.1fx\n", repeated, fresh)
	}
	if err := out.Flush(); err != nil {
		t.Fatal(err)
	}
}

// printFloor times the two round trips that any read must make.
func printFloor(t *testing.T, c *contender, turns int, turn time.Duration) {
	const thriftTrip, postgresTrip = "a Thrift call that reads nothing", "SELECT 1 by pgx"
	ctx := context.WithoutCancel(t.Context()) // pgx watches a context that can end
	conn, err := pgx.Connect(ctx, c.database)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	err = c.record(ctx, readCall{thriftTrip, 1, 1, nil, func(ctx context.Context, c *contender, _ int) (int, error) {
		return count(c.PartitionNameToVals(ctx, "a=1"))
	}})
	for ; turns > 0 && err == nil; turns-- {
		var samples []time.Duration
		for end := time.Now().Add(turn); err == nil && (samples == nil || time.Now().Before(end)); {
			start := time.Now()
			err = conn.QueryRow(ctx, "SELECT 1").Scan(new(int))
			samples = append(samples, time.Since(start))
		}
		c.note(postgresTrip, samples)
		err = cmp.Or(err, c.measureRead(thriftTrip, turn))
	}
	if err != nil {
		t.Fatal(err)
	}
	fmt.Printf("the floor: %s, %v; %s, %v\n", thriftTrip, c.best[thriftTrip], postgresTrip, c.best[postgresTrip])
}

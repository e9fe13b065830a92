package commit

import (
	"context"
	"slices"
	"strings"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/options"
)

// maxUndone bounds hudi.PropUndone, to some 20 KB.
const maxUndone = 1000

// recordUndone adds some entries to hudi.PropUndone, and those of the rollbacks on the active timeline,
// which Java may have made and may archive.
func (l *Locked) recordUndone(ctx context.Context, entries ...string) error {
	rolledBack, err := l.RolledBack(ctx)
	if err != nil {
		return err
	}
	undone := options.Split(l.Config.Properties[hudi.PropUndone])
	recorded := len(undone)
	for _, entry := range slices.Concat(rolledBack[max(0, len(rolledBack)-maxUndone/2):], entries) {
		if !slices.Contains(undone, entry) {
			undone = append(undone, entry)
		}
	}
	if len(undone) == recorded {
		return nil
	}
	return l.SetProperties(ctx, map[string]string{hudi.PropUndone: strings.Join(undone[max(0, len(undone)-maxUndone):], ",")})
}

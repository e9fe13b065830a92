package service

import (
	"slices"

	"github.com/skep-lake/skep/catalog/store"
)

// withoutListedDirectories passes over the partitions whose directories a Hudi table lists already.
// Hudi knows a partition by its directory, and its sync tools spell the values of one in several ways.
// A second listing would double the rows.
func (c *change) withoutListedDirectories(t *store.Table, partitions []named) ([]named, error) {
	locations := make([]string, len(partitions))
	for i, p := range partitions {
		locations[i] = p.Location()
	}
	listed, err := c.ListedLocations(t, locations)
	taken := make(map[string]bool, len(listed))
	for _, location := range listed {
		taken[location] = true
	}
	return slices.DeleteFunc(partitions, func(p named) bool { return taken[p.Location()] }), err
}

package catalog

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// SamePlan reports whether the planner proves two queries of the family to be the same in the snapshot, as it does when
// a unique index makes a left join needless.
func (s *Snapshot) SamePlan(ctx context.Context, queries [2]string) (same bool, err error) {
	var plans [2][]string
	err = s.admin.under(ctx, s.Definition.SearchPath, func() (err error) {
		for i := 0; i < len(plans) && err == nil; i++ {
			plans[i], err = collect(ctx, s.admin, pgx.RowTo[string], "EXPLAIN (COSTS off) "+queries[i])
		}
		return err
	})
	if err != nil || !slices.Equal(plans[0], plans[1]) {
		return false, err
	}
	// The planner also trusts an index that is newer than the snapshot, and says nothing of its rows.
	const indexes = "SELECT indexrelid FROM pg_index WHERE indrelid = ANY ($1) AND indisvalid ORDER BY 1"
	then, err := collect(ctx, s.admin, pgx.RowTo[uint32], indexes, s.family.all())
	if err != nil {
		return false, err
	}
	other := s.connect(ctx, "READ COMMITTED")
	if other == nil {
		return false, nil
	}
	defer other.Close()
	now, err := collect(ctx, other, pgx.RowTo[uint32], indexes, s.family.all())
	return err == nil && slices.Equal(then, now), err
}

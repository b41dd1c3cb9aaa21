package build

import (
	"context"
	"runtime"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// usualReaders and maxReaders bound the connections that read at once.
const usualReaders, maxReaders = 4, 64

// shares cuts the rows into at most n. All of a plain table is cut by pages, which costs the database the least, and anything else by segments.
func (e *extraction) shares(n int) (shares []rewrite.Selection) {
	whole := e.selectionOf(e.batch)
	if count := min(int64(n), e.pages); count > 1 && !whole.Only {
		for i := range count {
			shares = append(shares, rewrite.Selection{FromPage: e.pages * i / count, ToPage: e.pages * (i + 1) / count})
		}
		shares[count-1].ToPage = 0
		return shares
	}
	if n <= 1 || len(e.batch) <= 1 {
		return []rewrite.Selection{whole}
	}
	for _, segments := range divide(e.batch, n) {
		shares = append(shares, e.selectionOf(segments))
	}
	return shares
}

// divide cuts some segments into at most n runs with about as many rows each.
func divide(segments []catalog.Segment, n int) (shares [][]catalog.Segment) {
	total, done, start := registry.Rows(segments), int64(0), 0
	for i, segment := range segments {
		if done += segment.Rows; i == len(segments)-1 || len(shares) < n-1 && done*int64(n) >= total*int64(len(shares)+1) {
			shares, start = append(shares, segments[start:i+1]), i+1
		}
	}
	return shares
}

// usefulReaders is 1 unless the database can read a share of the rows for about that share of the cost.
func (e *extraction) usefulReaders(ctx context.Context) (int, error) {
	shares := e.shares(min(usualReaders, runtime.GOMAXPROCS(0)))
	if len(shares) == 1 {
		return 1, nil
	}
	whole, err := e.plan(ctx, e.selectionOf(e.batch))
	apart := 0.0
	for i := 0; i < len(shares) && err == nil; i++ {
		var share catalog.Plan
		share, err = e.plan(ctx, shares[i])
		apart += share.Cost
	}
	if apart > 1.6*whole.Cost { // the filter costs something too
		return 1, err
	}
	return len(shares), err
}

// plan has the reading of some rows planned.
func (s *step) plan(ctx context.Context, selection rewrite.Selection) (catalog.Plan, error) {
	query, err := s.cube.Model.ExtractSQL(selection)
	if err != nil {
		return catalog.Plan{}, err
	}
	return s.admin.Plan(ctx, s.snapshot.Definition.SearchPath, query)
}

package engine

import (
	"context"
	"slices"

	"github.com/cuboid-db/cuboid/rewrite"
)

// factTables returns the tables by which a statement can reach a cube's facts: its first, and the first behind that if it is a view.
func factTables(c *rewrite.Cube) []*rewrite.Table {
	return append(c.Tables[:1:1], c.Spellings.Behind[:min(1, len(c.Spellings.Behind))]...)
}

// acquire returns the cubes that a statement may reach. If it is not sure, it returns all of them. It does not block.
func (e *Engine) acquire(database, sql string) (cubes cubeSet, sure bool) {
	all := cubeSet(e.Registry.Acquire(database))
	if len(all) == 0 {
		return nil, true
	}
	list := e.views.of(database)
	if !list.covers(all, sql) {
		return all, false
	}
	e.renewViews(database, list)
	for name := range rewrite.Identifiers(sql) {
		for _, c := range all {
			reached := func(t *rewrite.Table) bool { return t.Name.Name == name || slices.Contains(list.over[name], t.OID) }
			if !slices.Contains(cubes, c) && slices.ContainsFunc(factTables(c.Model), reached) {
				cubes = append(cubes, c)
			}
		}
	}
	all.without(cubes...).release()
	return cubes, true
}

// acquireExactly is acquire for a caller that can wait while the views are listed.
func (e *Engine) acquireExactly(ctx context.Context, database, sql string) cubeSet {
	cubes, sure := e.acquire(database, sql)
	if !sure {
		e.listViews(ctx, database, sql, func(list *viewList) bool { return !list.covers(cubes, sql) })
		cubes.release()
		cubes, _ = e.acquire(database, sql)
	}
	return cubes
}

// readsAggregate reports whether a statement with no aggregate of its own reads a view
// that has one over a cube's facts, or else might. It does not block.
func (s *session) readsAggregate(p rewrite.Piece) (does, might bool) {
	if p.Kind == rewrite.Aggregate || !p.MayQuery() {
		return false, false
	}
	database := s.client.Database()
	stamp := s.engine.Registry.Stamp(database)
	if stamp == 0 {
		return false, false
	}
	list := s.engine.views.of(database)
	s.engine.renewViews(database, list)
	for name := range p.Sources() {
		if list.aggregating[name] {
			return true, false
		}
		might = might || list.stamp != stamp || !list.asked[name]
	}
	return false, might && list.renewals < eagerRenewals
}

// reclassify gives a statement that reads an aggregating view the kind Aggregate. It may wait while the views are listed.
func (s *session) reclassify(ctx context.Context, p rewrite.Piece) rewrite.Piece {
	does, might := s.readsAggregate(p)
	if might {
		s.engine.listViews(ctx, s.client.Database(), p.SQL, func(*viewList) bool {
			_, still := s.readsAggregate(p)
			return still
		})
		does, _ = s.readsAggregate(p)
	}
	if does {
		p.Kind = rewrite.Aggregate
	}
	return p
}

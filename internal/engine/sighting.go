package engine

import (
	"context"
	"strings"
	"time"

	"github.com/cuboid-db/cuboid/catalog"
)

// Most of a check's cost is in reading the catalogs: for the meanings of names, and for the cubes' statuses. What they show
// can change only when a transaction that wrote something ends, and is mostly the same for every role. So a session
// reads them again only if its moment has moved, and a new session has them read on a connection that is warm.

// A sighting is what the catalogs showed to one backend at one moment.
type sighting struct {
	moment   catalog.Moment
	backend  string
	meanings map[string]catalog.Meanings // by their query
	statuses map[int64]catalog.Status
	// moved is set if the latest check did not find the moment of the one before.
	moved bool
}

// mayServe reports whether the next check is likely to do without the catalogs.
func (s *sighting) mayServe(meaningsSQL string, cubes cubeSet) bool {
	return !s.moved && s.has(meaningsSQL, cubes)
}

// has reports whether a check could do without the catalogs, should the moment be the same.
func (s *sighting) has(meaningsSQL string, cubes cubeSet) bool {
	for _, c := range cubes {
		if _, ok := s.statuses[c.ID]; !ok {
			return false
		}
	}
	_, ok := s.meanings[meaningsSQL]
	return ok
}

// follow moves the sighting to a session's moment.
func (s *sighting) follow(session catalog.Session) {
	same := session.Moment != "" && session.Moment == s.moment && session.Backend == s.backend
	first := session.Moment != "" && s.moment == ""
	if s.moved = !same && !first; !same {
		s.moment, s.backend = session.Moment, session.Backend
		clear(s.meanings)
		clear(s.statuses)
	}
}

// keep notes what findings say of the catalogs, if all that was read at the sighting's moment. The statuses were read last.
func (s *sighting) keep(meaningsSQL string, f *findings) {
	if s.moment == "" || !f.meanings.AreCommon() {
		return
	}
	if s.meanings == nil || len(s.meanings) >= keptStatements {
		s.meanings, s.statuses = map[string]catalog.Meanings{}, map[int64]catalog.Status{}
	}
	for cube, status := range f.statuses {
		if status.Moment == s.moment {
			s.meanings[meaningsSQL], s.statuses[cube.ID] = f.meanings, status
		}
	}
}

// recall completes findings from the session's sighting, and reports whether they are complete.
func (a *attempt) recall(f *findings, cubes cubeSet) bool {
	s := &a.link.cache.sighting
	if !f.complete && s.has(a.analysis.meaningsSQL, cubes) {
		for _, c := range cubes {
			f.statuses[c] = s.statuses[c.ID]
		}
		a.addMeanings(f, s.meanings[a.analysis.meaningsSQL])
	}
	return f.complete
}

const (
	// borrowedChecks is how many of a session's first checks may be made elsewhere. Planning its own takes 30 times as long.
	borrowedChecks = 4
	// borrowTimeout is short, since a pooler may have no backend for that until the session gives up its own.
	borrowTimeout = 200 * time.Millisecond
)

// mayBorrow reports whether the catalogs are better read on another connection. They are while new sessions keep coming.
func (a *attempt) mayBorrow() bool {
	s := a.session
	if s.borrowed++; s.borrowed == 1 && !s.engine.present.isInDemand(s.client.Database()) {
		s.borrowed = borrowedChecks + 1
	}
	return s.borrowed <= borrowedChecks
}

// borrow completes findings with what the upstream role is shown, if the session would be shown the same.
// In read committed a later snapshot serves as well as the session's own, since that of its next step would be later too.
func (a *attempt) borrow(ctx context.Context, f *findings, cubes cubeSet) bool {
	var meanings catalog.Meanings
	common := true
	read := func(ctx context.Context, admin *catalog.Admin) error {
		rows, err := admin.QuickRows(ctx, a.analysis.meaningsSQL)
		meanings = catalog.ParseMeanings(rows)
		for i := 0; i < len(cubes) && err == nil; i++ {
			rows, err = admin.QuickRows(ctx, catalog.StatusSQL(cubes[i].ID))
			f.statuses[cubes[i]] = catalog.ParseStatus(rows)
			common = common && f.Moment.SameServer(f.statuses[cubes[i]].Moment)
		}
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, borrowTimeout)
	defer cancel()
	if f.Moment == "" || !strings.HasPrefix(f.Isolation, "read ") ||
		a.session.engine.present.use(ctx, a.session.client.Database(), read) != nil || !common || !meanings.AreCommon() {
		a.session.borrowed = borrowedChecks + 1
		return false
	}
	a.addMeanings(f, meanings)
	a.link.cache.sighting.keep(a.analysis.meaningsSQL, f)
	return true
}

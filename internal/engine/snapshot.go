package engine

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// In read committed each step has its own snapshot. One step may still read tables, if the cubes are
// checked again afterwards: what was unchanged before and after was so in between. Two need one snapshot.
// Where the transaction is the client's, all that can be done is to see that no other ended meanwhile.
// A snapshot does not keep the rows of a table that is emptied or rewritten, so reading in one is checked afterwards too.
// A token can move and move back, so a cube that has those needs one snapshot even for one step.

var (
	// errMoved says that segments changed between an attempt's steps. It can be tried again.
	errMoved = refused{rewrite.Refuse(stale, "the cube's segments kept changing while the query read them").
			WithHint("Run it outside a transaction block, or in repeatable read.")}
	errTwoSnapshots = refused{rewrite.Refuse(needsSnapshot, "the statement's steps read tables, and did not share a snapshot").
			WithHint("Run it outside a transaction block, or in repeatable read.")}
)

// liveReads is what an attempt has read of tables.
type liveReads struct {
	steps int
	// some is set once one has read even rows that a cube has, which need only be unchanged.
	some     bool
	rechecks map[*registry.Cube]*result
	// inSnapshot and rewritten take the place of those two in repeatable read.
	inSnapshot bool
	rewritten  *result
}

func (a *attempt) hasSnapshot() bool { return a.findings.Isolation == "repeatable read" }

// needsSnapshot reports whether checking the cubes again would not be enough.
func (a *attempt) needsSnapshot() bool {
	for _, v := range a.findings.vouchers {
		if !a.hasSnapshot() && (v.behind || a.plan.LiveSteps > 0) {
			return true
		}
	}
	return !a.hasSnapshot() && (a.plan.LiveSteps > 1 || a.finishReadsTables() && a.analysis.Form != rewrite.Select ||
		a.stability(&a.analysis.Uses) == catalog.BySnapshot || a.pinned)
}

func (a *attempt) finishReadsTables() bool {
	return a.plan.Finish.Live || a.stability(&a.analysis.Uses) == catalog.BySnapshot
}

// readsLiveData reports whether the served statement may read tables, or holds a snapshot.
func (a *attempt) readsLiveData() bool { return a.plan.LiveSteps > 0 || a.hasSnapshot() }

func (a *attempt) canTakeSnapshot() bool {
	uses := a.analysis.Uses // one that reads settings would see the difference
	return !a.inBlock && a.alone && a.analysis.Form != rewrite.Write && !slices.Contains(uses.Words(), "current_setting") &&
		!slices.ContainsFunc(uses.Relations, func(n rewrite.Name) bool { return n.Name == "pg_settings" })
}

// takeSnapshot arranges for all steps to see the same data, and reports whether the attempt must check again.
func (a *attempt) takeSnapshot() (again bool, err error) {
	switch {
	case a.canTakeSnapshot():
		return true, a.restart("SET transaction_isolation = 'repeatable read'") // lasts for that transaction only
	case a.finishReadsTables() && a.analysis.Form != rewrite.Select: // which takes its snapshot only as it runs
		return false, errTwoSnapshots
	case a.watched != nil:
		return false, nil
	}
	a.watched = a.link.query(catalog.SnapshotSQL)
	return true, nil
}

// noteLiveRead comes before each step that reads tables. known says that it reads only rows that have not changed since the cube took them.
func (a *attempt) noteLiveRead(known bool) error {
	if a.live.some = !a.hasSnapshot(); !known {
		a.live.steps++
	}
	if a.live.some && (a.live.steps > 1 || len(a.findings.vouchers) > 0) && a.watched == nil {
		return errTwoSnapshots
	}
	a.live.inSnapshot, a.live.rechecks, a.live.rewritten = a.hasSnapshot(), nil, nil
	return nil
}

// recheck asks about the cubes again, if a step has read tables. It must follow that step.
func (a *attempt) recheck() {
	if a.live.inSnapshot && a.live.rewritten == nil {
		a.live.rewritten = a.link.query(catalog.RewrittenSQL)
	}
	if !a.live.some || a.live.rechecks != nil || a.watched != nil {
		return
	}
	a.live.rechecks = map[*registry.Cube]*result{}
	for cube := range a.covers {
		a.live.rechecks[cube] = a.link.query(catalog.StatusSQL(cube.ID))
	}
}

// confirm returns errMoved unless the cubes were as checked when tables were read.
func (a *attempt) confirm() error {
	if a.watched != nil {
		now := a.link.query(catalog.SnapshotSQL)
		if err := a.link.wait(); err != nil || now.rows[0][0] == nil || !bytes.Equal(now.rows[0][0], a.watched.rows[0][0]) {
			return cmp.Or[error](err, errTwoSnapshots)
		}
	}
	if a.recheck(); a.live.rechecks == nil && a.live.rewritten == nil {
		return nil
	}
	if err := a.link.wait(); err != nil {
		return err
	}
	if a.live.rewritten != nil && len(a.live.rewritten.rows) > 0 {
		return errMoved
	}
	for cube, again := range a.live.rechecks {
		before, after := a.findings.statuses[cube], catalog.ParseStatus(again.rows)
		known := keysOf(a.covers[cube].Missing)
		if after.Version != before.Version || after.Altered || slices.ContainsFunc(after.Changed, func(key string) bool { return !slices.Contains(known, key) }) {
			return errMoved
		}
	}
	return nil
}

package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/proxy"
	"github.com/cuboid-db/cuboid/rewrite"
)

// A statement whose rows the proxy wrote last time, and whose mappings and labels the view remembers, needs Postgres
// only for its check. So it is prepared on the findings of last time, and scanned while the check is on its way. Its rows
// count only if the check finds the same again. Until then nothing is sent to the client, and no cube's value upstream.

// errOutdated says that the check found something else. The attempt can be tried again.
var errOutdated = refused{rewrite.Refuse(stale, "the session or the cube has changed")}

// shortcut leaves the rows in the attempt, if it can be served in that way.
func (a *attempt) shortcut(ctx context.Context) error {
	cache := a.link.cache
	last := cache.environments[a.written]
	if last.rendered == nil || a.mode != execute {
		return nil
	}
	cache.environments[a.written] = lastRun{environment: last.environment} // until it works again
	guess := *a
	guess.link, guess.assumed = &link{x: offline{}, cache: &statementCache{}}, last.rendered
	d := guess.rehearse(ctx)
	if d == nil {
		return nil
	}
	guess.link, guess.assumed = a.link, nil
	*a = guess
	ctx, cancel := a.withTimeout(ctx)
	defer cancel()

	cubes := cubeSet{a.cubes.of(d.Block.Cube)}
	work := func(ctx context.Context) error {
		if !cubes[0].Intact() {
			return refused{damaged}
		}
		return d.scan.run(ctx)
	}
	for _, ofCatalogs := range []bool{!cache.sighting.mayServe(a.analysis.meaningsSQL, cubes), true} {
		q := a.inquire(cubes, last.environment, ofCatalogs)
		if err := a.conclude(ctx, work); errors.Is(err, context.DeadlineExceeded) {
			break // the timeout too was only assumed
		} else if err != nil {
			return err
		}
		f := a.findingsOf(q)
		if a.recall(f, cubes) && f.confirm(a.findings) {
			a.findings, a.table = f, a.tabulate(d)
			a.noteRendered()
			return nil
		}
		if f.complete || !a.inBlock && a.bound { // whose statement a pooler's next backend lacks
			break
		}
		a.save()
		work = nil
	}
	return errOutdated
}

// rehearse returns the attempt's draft, or nil if it cannot be made without Postgres.
func (a *attempt) rehearse(ctx context.Context) *draft {
	if a.choose(ctx) != nil {
		return nil
	}
	r := a.rendering()
	if r == nil || r.Block == nil || a.findings.statuses[a.cubes.of(r.Block.Cube)].VerifySample > 0 {
		return nil
	}
	a.reset()
	s, err := a.newScan(ctx, r.Block)
	if err != nil {
		return nil
	}
	d := &draft{Rendering: r, scan: s}
	if ready, err := a.label(ctx, d, 0); !ready || err != nil {
		return nil
	}
	a.repeated = true
	return d
}

// assume is check for a rehearsal.
func (a *attempt) assume(cubes cubeSet) error {
	f := *a.assumed
	f.statuses, f.vouchers = map[*registry.Cube]catalog.Status{}, map[*registry.Cube]*voucher{}
	for _, c := range cubes {
		status, ok := a.session.statements.sighting.statuses[c.ID]
		if !ok {
			return errOffline
		}
		f.statuses[c] = status
	}
	a.findings = &f
	return nil
}

// noteRendered lets the statement's next run take the shortcut.
func (a *attempt) noteRendered() {
	known, ok := a.link.cache.environments[a.written]
	if ok && a.findings.Moment != "" && !a.hasSnapshot() && a.analysis == a.written {
		f := *a.findings
		f.statuses, f.vouchers = nil, nil // which would keep replaced cubes in memory
		known.rendered = &f
		a.link.cache.environments[a.written] = known
	}
}

// confirm reports whether a plan that was judged on assumed findings would be judged alike on these.
func (f *findings) confirm(assumed *findings) bool {
	for cube, status := range assumed.statuses {
		if !status.SameAtRest(f.statuses[cube]) {
			return false
		}
	}
	return f.digest == assumed.digest && f.Enabled == assumed.Enabled && f.Isolation == assumed.Isolation && f.Timeout == assumed.Timeout &&
		slices.Equal(f.meanings, assumed.meanings)
}

var errOffline = errors.New("a rehearsal cannot ask Postgres")

// offline is the conduit of a rehearsal.
type offline struct{}

func (offline) Send(...pgproto3.FrontendMessage) {}
func (offline) Meanwhile(work func())            { work() }
func (offline) Next() (byte, error)              { return 0, errOffline }
func (offline) Body() ([]byte, error)            { return nil, errOffline }
func (offline) State() proxy.TxState             { return proxy.Idle }

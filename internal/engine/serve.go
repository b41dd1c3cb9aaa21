package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/internal/render"
	"github.com/cuboid-db/cuboid/proxy"
	"github.com/cuboid-db/cuboid/rewrite"
)

// A request is one execution of a statement that a cube might serve.
type request struct {
	text  string // as the client wrote it
	query string // what is analysed: text, or what an EXECUTE runs
	// bind has the parameters, the result formats and the portal to fill.
	bind pgproto3.Bind
	// bound is set if bind names the client's own prepared statement.
	bound  bool
	parsed string   // the text of that statement
	types  []uint32 // of the parameters, if no prepared statement of the client's gives them

	readAs        readings
	parsedEarlier bool // in another transaction, perhaps
	executesNext  bool // nothing comes between the Bind and its Execute
	alone         bool // and nothing after it in the transaction
	mode          mode
	trial         *trial // for onlyCompare
	literal       bool   // its literals are not to be lifted
}

// A mode says how far an attempt goes.
type mode uint8

const (
	bindOnly    mode = iota // the client executes the portal
	execute                 // Execute and Sync are sent too, for the caller to relay, unless it is given the rows
	onlyChoose              // nothing is scanned or bound
	onlyCompare             // the query is run both ways, and nothing is bound
)

func (m mode) binds() bool { return m <= execute }

// An attempt tries to serve a request. Until it succeeds it can be undone without trace.
type attempt struct {
	request
	session *session
	link    *link
	// written is the analysis of the query, and analysis that of what is planned: the same with any views written out.
	written, analysis *analysis
	views             []catalog.View // those views
	cubes             cubeSet
	inBlock           bool
	repeated          bool // the session has run the statement before, so it is worth preparing for
	started           time.Time
	lifted            *rewrite.Lifted // if set, it gave the query and its parameters

	findings *findings
	assumed  *findings     // in a rehearsal
	table    *render.Table // the rows, if the proxy is to write them
	plan     *rewrite.Plan
	covers   map[*registry.Cube]*registry.Cover
	scans    map[*rewrite.Block]*scan
	algebras algebraRuns
	held     map[*rewrite.Held]heldRows
	live     liveReads

	// scanning is the cube that an error now would be blamed on, and failed those that have been.
	scanning *registry.Cube
	failed   cubeSet
	approach approach
	// expanded is set once a try has written out a view, and ventured once one has gone beyond a plain plan.
	expanded, ventured bool
	// pinned is set when the data moved under an earlier try, so that this one needs a snapshot.
	pinned   bool
	sampled  bool    // it has been drawn for verify_sample
	watched  *result // the snapshot from before the check, where the attempt can take none of its own
	origins  *result // a cursor's columns
	released *result // the end of its savepoint, once asked for
	own      *result // the description of the client's statement, once asked for
}

const maxTries = 3

// serve binds a request's portal to a statement that gives the same result from
// cubes. If it returns no attempt, it has left the session as it found it.
func (s *session) serve(ctx context.Context, l *link, r request) (*attempt, outcome, error) {
	started := time.Now()
	begin := func() *attempt {
		return &attempt{request: r, session: s, link: l, started: started, inBlock: l.x.State() == proxy.InBlock, pinned: r.mode == onlyCompare}
	}
	a := begin()
	defer func() { a.cubes.release() }()
	refusal, err := a.try(ctx)
	if a.mayOweToLifting(refusal) {
		a.cubes.release()
		general, failed := a.written, refusal.Reason == probeFailed
		r.literal = true
		a = begin()
		if refusal, err = a.try(ctx); failed && refusal == nil && err == nil { // or each run would leave an error in the server's log
			general.unliftable.Store(true)
		}
	}
	result := outcome{refusal: refusal, started: a.started}
	if refusal == drawn {
		refusal, err = a.verifyAndRetry(ctx)
		result.refusal = refusal
	}
	if refusal != nil || err != nil {
		result.tables = a.cubes.tables()
		return nil, result.done(), err
	}
	if r.mode != onlyCompare {
		a.describe(&result)
	}
	return a, result.done(), nil
}

// try runs the attempt until it succeeds, or no cube or approach is left. Each try that binds nothing is undone.
func (a *attempt) try(ctx context.Context) (*rewrite.Refusal, error) {
	if refusal := a.hindrance(ctx); refusal != nil {
		return refusal, nil
	}
	var first *rewrite.Refusal
	for tries := 1; ; tries++ {
		if len(a.link.cache.names) > keptStatements {
			a.link.dropAll()
		}
		a.save()
		err := a.runSafely(ctx)
		if err == nil && a.mode.binds() {
			return nil, nil
		}
		refusal, fatal := a.asRefusal(ctx, a.trial.forgive(ctx, err))
		if fatal == nil {
			fatal = a.undo()
		}
		pgErr, failed := errors.AsType[*pgconn.PgError](err)
		if failed { // what came after the error was skipped, Parse messages too
			a.link.cache.forget()
		}
		// A statement of the engine's was deallocated, or outlived the types of its result.
		forgotten := failed && tries == 1 && (pgErr.Code == "26000" || pgErr.Code == "0A000")
		moved := errors.Is(err, errMoved) && tries < maxTries || errors.Is(err, errTwoSnapshots) && !a.pinned && a.watched == nil
		switch {
		case fatal != nil || err == nil:
			return nil, fatal
		case refusal == drawn:
			return refusal, nil
		case errors.Is(err, errOutdated):
			tries, a.scanning = tries-1, nil
		case errors.Is(err, errUnlabelled):
			a.analysis.unlabelled.Store(true)
			a.scanning = nil
		case moved || forgotten:
			a.pinned, a.scanning = a.pinned || moved && a.canTakeSnapshot() || errors.Is(err, errTwoSnapshots), nil
		default:
			if first = cmp.Or(first, refusal); a.analysis == nil || errors.Is(err, errUnliftable) || !a.giveWay() {
				return first, nil
			}
		}
	}
}

// hindrance says why no try is worth making, or is nil.
func (a *attempt) hindrance(ctx context.Context) *rewrite.Refusal {
	switch state := a.link.x.State(); {
	case !a.session.readsUTF8():
		return unusualText
	case state != proxy.Idle && state != proxy.InBlock:
		return midTransaction
	case a.query == "": // it is an EXECUTE, which only Postgres can resolve
		return nil
	}
	return a.analyse(ctx)
}

// analyse plans the query without asking Postgres, so that most refusals cost no round trip.
func (a *attempt) analyse(ctx context.Context) *rewrite.Refusal {
	a.cubes.release()
	if a.cubes = a.session.engine.acquireExactly(ctx, a.session.client.Database(), a.query); len(a.cubes) == 0 {
		return noCube
	}
	a.cubes = a.trial.narrow(a.cubes)
	a.lift()
	a.written = a.session.engine.analyse(a.query)
	a.analysis = a.written
	if a.bound && a.mode == execute && a.written.refusal == nil && a.written.Form != rewrite.Select {
		a.mode = bindOnly // it ends in other ways than a query
	}
	refusal := a.unpromising()
	if refusal != nil && a.giveWay() {
		refusal = nil
	}
	if refusal == nil && a.analysis.Form != rewrite.Select && !a.executesNext {
		return rewrite.Refuse(transactionState, "the statement takes its snapshot at an Execute that has not arrived")
	}
	// That is an error, which Postgres 18 does not raise after a probe in the same pipeline.
	if refusal == nil && a.analysis.Form == rewrite.Cursor && !a.analysis.Hold && !a.inBlock {
		return rewrite.Refuse(transactionState, "the cursor is declared outside a transaction block")
	}
	return refusal
}

// run is one try: it chooses a plan that holds in this session, and takes it as far as the mode says.
func (a *attempt) run(ctx context.Context) error {
	if a.query == "" {
		a.describeOwn("")
		if err := a.resolveExecute(ctx); err != nil {
			return err
		}
	}
	a.watched = nil
	if err := a.shortcut(ctx); err != nil || a.table != nil {
		return err
	}
	if err := a.choose(ctx); err != nil {
		return err
	}
	ctx, cancel := a.withTimeout(ctx)
	defer cancel()
	a.reset()
	switch {
	case a.mode == onlyCompare:
		return a.compare(ctx)
	case a.mode.binds() && a.draw():
		return refused{drawn}
	case a.mode.binds():
		return a.finish(ctx)
	}
	for _, b := range a.plan.Blocks {
		if a.scans[b] == nil {
			if _, err := a.newScan(ctx, b); err != nil {
				return err
			}
		}
	}
	return nil
}

// withTimeout applies the session's statement_timeout to the proxy's own work.
func (a *attempt) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if a.findings.Timeout > 0 {
		return context.WithDeadline(ctx, a.started.Add(a.findings.Timeout))
	}
	return ctx, func() {}
}

// reset drops what an earlier try has read.
func (a *attempt) reset() {
	a.scans, a.algebras = map[*rewrite.Block]*scan{}, algebraRuns{}
	a.held, a.live = map[*rewrite.Held]heldRows{}, liveReads{}
}

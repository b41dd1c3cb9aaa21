package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/cubestore"
	"github.com/cuboid-db/cuboid/internal/build"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// A verifier follows up the differences that verify_sample finds.
type verifier struct {
	ctx       context.Context //nolint:containedctx // its inquiries outlive the sessions that start them
	stop      context.CancelFunc
	inquiries sync.WaitGroup
	busy      sync.Map // the ids of the cubes that have an inquiry, or rest after one
}

func (v *verifier) start() { v.ctx, v.stop = context.WithCancel(context.Background()) }

func (v *verifier) close() {
	v.stop()
	v.inquiries.Wait()
}

var (
	// drawn interrupts an attempt for verifyAndRetry. No client sees it.
	drawn   = rewrite.Refuse(distrusted, "the query was drawn for verification")
	differs = rewrite.Refuse(distrusted, "verify_sample found that the cube's answer differs from the database's").
		WithHint("If the query has several right answers, as with a tie under LIMIT, the cube stays in service. See cuboid.cubes.")
)

// draw decides, once, whether the attempt is verified.
func (a *attempt) draw() bool {
	share := 0.0
	for cube := range a.covers {
		share = max(share, a.findings.statuses[cube].VerifySample)
	}
	chosen := !a.sampled && share > 0 && !a.mayLag() && rand.Float64() < share //nolint:gosec // a sample needs no secrecy
	a.sampled = true
	return chosen
}

// mayLag reports whether one of the attempt's cubes is within its max_staleness, and so may differ from the database.
func (a *attempt) mayLag() bool {
	for cube := range a.covers {
		if a.findings.statuses[cube].Recent {
			return true
		}
	}
	return false
}

// verifyAndRetry gives the attempt's query a trial. Unless that finds a difference, the attempt starts again.
func (a *attempt) verifyAndRetry(ctx context.Context) (*rewrite.Refusal, error) {
	var verdict *rewrite.Refusal
	t := &trial{differs: func(tried *attempt) {
		if !tried.mayLag() { // a refresh may have come since the draw
			verdict = differs
			tried.reportDifference(ctx)
		}
	}}
	if query, refusal := a.written.Query(); refusal == nil {
		if _, err := t.run(ctx, a.session, a.link, query, a.bind, a.findings.types); err != nil {
			return nil, err
		}
	}
	if t.same || verdict != nil {
		a.session.verified(a.asWritten(), t.took, !t.same)
	}
	if !a.inBlock {
		if err := a.undo(); err != nil { // for a pooler, which may have switched backends
			return nil, err
		}
	}
	if verdict != nil {
		return verdict, nil
	}
	a.started, a.pinned = time.Now(), false
	return a.try(ctx)
}

// reportDifference takes the attempt's cubes out of service. If Postgres itself could give the
// query several answers, a query with only one decides that, in the background.
func (a *attempt) reportDifference(ctx context.Context) {
	e, database := a.session.engine, a.session.client.Database()
	certain := a.analysis.HasOneAnswer(a.plan) && !a.hasUserCode(a.analysis.Uses.Names, a.implicitCasts()) &&
		!slices.Contains(a.findings.types, pgtype.Float4OID) && !slices.Contains(a.findings.types, pgtype.Float8OID)
	for _, b := range a.plan.Blocks {
		cube := a.cubes.of(b.Cube)
		if !certain {
			e.inquire(database, cube, registry.DimSet(b.Dims()))
			continue
		}
		cube.Distrusted.Store(true) // even if the database cannot be reached
		err := e.present.use(ctx, database, func(ctx context.Context, admin *catalog.Admin) error { return build.Distrust(ctx, admin, cube) })
		e.log.Error("an answer differed from the database's, so the cube is out of service", "database", database, "cube", b.Cube.Name,
			"recorded", err == nil)
	}
}

// inquire compares a cuboid with the database, unless another of the cube's is being or has just been compared.
func (e *Engine) inquire(database string, cube *registry.Cube, dims cubestore.DimSet) {
	v, id := &e.verifier, cube.ID
	if _, busy := v.busy.LoadOrStore(id, true); busy {
		return
	}
	job := &build.Job{Config: e.Config, Database: database, Name: cube.Model.Name, Notify: func(string) {}}
	v.inquiries.Go(func() {
		started := time.Now()
		err := job.Verify(v.ctx, id, dims)
		time.AfterFunc(build.RestFactor*time.Since(started), func() { v.busy.Delete(id) })
		log := e.log.With("database", database, "cube", job.Name)
		switch pgErr, ok := errors.AsType[*pgconn.PgError](err); {
		case err == nil:
			log.Info("an answer differed from the database's, but the query has several, and its cuboid is right")
		case ok && pgErr.Code == build.CodeDiffers:
			log.Error("a cuboid differed from the database, so the cube is out of service")
		case v.ctx.Err() == nil:
			log.Warn("an answer differed from the database's, and its cuboid could not be compared; run VERIFY CUBE")
		}
	})
}

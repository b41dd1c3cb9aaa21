package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/cubestore"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

const (
	// fewRows are read raw and over one connection, unless an option says otherwise. Estimates would take as long.
	fewRows = 1_000_000
	// A trial groups one row in trialShare, within these bounds, to estimate what a pushdown would save.
	trialShare, leastTrial, mostTrial = 200, 20_000, 100_000
)

// errUngroupable is the error of a pushdown that met a bad value. A partial sum may overflow where the cube's would not, so a raw read decides.
var errUngroupable = errors.New("the database could not group the rows")

// An extraction is a way to read some segments' rows.
type extraction struct {
	*step
	batch    []catalog.Segment // or nil for all, if there has been no survey
	pushdown *rewrite.Pushdown // or nil, for raw rows
	readers  int
	rows     float64 // as estimated
}

func (s *step) selectionOf(segments []catalog.Segment) rewrite.Selection {
	selection := rewrite.Selection{Only: s.cube.Model.Partition >= 0 && (len(segments) < len(s.segments) || s.generation == nil)}
	for _, segment := range segments {
		if segment.Key == catalog.NullKey {
			selection.Null = true
		} else {
			selection.Values = append(selection.Values, segment.Value)
		}
	}
	return selection
}

// planExtraction settles, by the cube's options or else by estimate, who groups the rows and over how many connections they come.
func (s *step) planExtraction(ctx context.Context, batch []catalog.Segment) (*extraction, error) {
	e, created := &extraction{step: s, batch: batch}, s.cube.Command
	e.rows = float64(registry.Rows(batch))
	if s.cube.Model.Partition < 0 || batch == nil {
		plan, err := e.plan(ctx, rewrite.Selection{})
		if e.rows = plan.Rows; err != nil {
			return nil, err
		}
	}
	var err error
	if e.readers, _ = strconv.Atoi(created.Option(rewrite.Readers).Value); e.readers == 0 && e.rows >= fewRows {
		e.readers, err = e.usefulReaders(ctx)
	}
	grouped := optionIs(created, rewrite.Extraction, "pushdown")
	// A foreign table might be read in full for the trial too.
	if err == nil && !grouped && !optionIs(created, rewrite.Extraction, "raw") && e.rows >= fewRows && !s.cube.Foreign {
		var share float64
		share, err = e.groupsPerRow(ctx)
		grouped = share <= s.admin.Dialect.WorthGrouping
	}
	if grouped && !s.onlyRaw {
		e.pushdown = s.cube.Model.Pushdown()
	}
	return e, err
}

// groupsPerRow estimates the share of the rows that would be left after grouping. The planner's guess is
// of no use, since for several columns it is a tenth at most. So the first rows are grouped as a trial.
func (e *extraction) groupsPerRow(ctx context.Context) (float64, error) {
	query, err := e.cube.Model.Pushdown().TrialSQL(e.selectionOf(e.batch), int(min(max(e.rows/trialShare, leastTrial), mostTrial)))
	if err != nil {
		return 1, err
	}
	var result *pgconn.Result
	err = e.snapshot.Use(ctx, func(conn *pgconn.PgConn) error {
		result = conn.ExecParams(ctx, query, nil, nil, nil, nil).Read()
		return result.Err
	})
	if err != nil {
		return 1, err
	}
	sizes, keys := map[int]float64{}, map[string]bool{}
	for _, row := range result.Rows {
		size, _ := strconv.Atoi(string(row[0])) // Postgres printed them
		groups, _ := strconv.ParseFloat(string(row[2]), 64)
		sizes[size], keys[string(row[1])] = sizes[size]+groups, true
	}
	// The trial tells only of the segments that it met, and no group spans two.
	segments, err := e.countSegments(ctx)
	return groupShare(sizes, e.rows*min(1, float64(len(keys))/segments)), err
}

// countSegments has the planner guess, if there has been no survey.
func (e *extraction) countSegments(ctx context.Context) (float64, error) {
	if e.batch != nil {
		return float64(len(e.batch)), nil
	}
	query, err := e.cube.Model.KeysSQL(false)
	if err != nil {
		return 0, err
	}
	return e.admin.PlannedRows(ctx, e.snapshot.Definition.SearchPath, "SELECT DISTINCT * FROM ("+query+") source")
}

// groupShare estimates the groups for each of so many rows, from how many groups of each size a sample of them has.
func groupShare(sizes map[int]float64, rows float64) float64 {
	var groups, sampled float64
	for size, count := range sizes {
		groups, sampled = groups+count, sampled+count*float64(size)
	}
	if sampled == 0 {
		return 1
	}
	// The other rows start groups no faster than the last sampled one did (Good and Turing), until those not yet seen run out (Chao).
	rows = max(rows, sampled)
	unseen := min((rows-sampled)*sizes[1]/sampled, sizes[1]*sizes[1]/(2*sizes[2]+2))
	return (groups + unseen) / rows
}

func (e *extraction) newBuilder(ctx context.Context) (*cubestore.Builder, error) {
	if e.pushdown == nil {
		return cubestore.NewBuilder(ctx, e.cube.Schema, e.storeOptions(e.cube))
	}
	return cubestore.NewGroupedBuilder(ctx, e.cube.Schema, registry.PartialsOf(e.pushdown), e.storeOptions(e.cube))
}

// run gives the builder the rows, and calls aside once the step's own connection is free.
func (e *extraction) run(ctx context.Context, p *progress, aside func() error) (err error) {
	var readers []*catalog.Snapshot
	if wanted := len(e.shares(e.readers)); wanted > 1 {
		if readers, err = e.snapshot.Share(ctx, wanted); err != nil {
			return err
		}
	}
	defer func() {
		for _, reader := range readers {
			reader.Close()
		}
	}()
	shares := e.shares(len(readers))
	p.report(e.describe(len(shares)))
	if len(shares) == 1 {
		if err := e.copy(ctx, e.snapshot, shares[0], p.watch(p.builder)); err != nil {
			return err
		}
		return aside()
	}
	// The step's own connection takes no share, since a failure closes those of the others.
	group, ctx := errgroup.WithContext(ctx)
	for i, stream := range p.builder.Streams(len(shares)) {
		group.Go(func() error {
			if err := e.copy(ctx, readers[i], shares[i], p.watch(stream)); err != nil {
				return err
			}
			return e.checkReads(ctx, readers[i])
		})
	}
	group.Go(aside)
	return group.Wait()
}

func (e *extraction) describe(connections int) string {
	text := "reading " + e.cube.Model.Sources()[0].Name.Name
	if e.pushdown != nil {
		text += ", grouped by the database"
	}
	if connections > 1 {
		text += fmt.Sprintf(", over %d connections", connections)
	}
	return text
}

func (e *extraction) copy(ctx context.Context, reader *catalog.Snapshot, share rewrite.Selection, to io.Writer) error {
	write := e.cube.Model.ExtractSQL
	if e.pushdown != nil {
		write = e.pushdown.SQL
	}
	query, err := write(share)
	if err == nil {
		err = reader.Copy(ctx, to, query)
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && e.pushdown != nil && strings.HasPrefix(pgErr.Code, "22") {
		return errUngroupable
	}
	return err
}

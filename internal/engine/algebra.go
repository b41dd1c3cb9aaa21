package engine

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/cubestore"
	"github.com/cuboid-db/cuboid/internal/algebra"
	"github.com/cuboid-db/cuboid/internal/pgarray"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// algebraRuns holds the algebras that an attempt has worked out.
type algebraRuns struct {
	columns map[*rewrite.Algebra][]algebra.Array
	// scanned is the blocks whose sets they have read, and for which stored counts would not have done.
	scanned []*rewrite.Block
}

// workOut returns the columns of an algebra's rows.
func (a *attempt) workOut(ctx context.Context, of *rewrite.Algebra) ([]algebra.Array, error) {
	if columns := a.algebras.columns[of]; columns != nil {
		return columns, nil
	}
	if refusal := a.judgeBuiltins(of.Builtins); refusal != nil {
		return nil, refused{refusal}
	}
	columns, err := algebra.Run(ctx, of, setSource{a})
	if why, ok := errors.AsType[algebra.InexactError](err); ok {
		return nil, refused{rewrite.Refuse(inexact, "%s", why)}
	}
	if a.algebras.columns == nil {
		a.algebras.columns = map[*rewrite.Algebra][]algebra.Array{}
	}
	a.algebras.columns[of] = columns
	return columns, err
}

func encodeArray(p rewrite.Param, columns []algebra.Array) []byte {
	return columns[p.Index].AppendTo(pgarray.Header(p.Type.Carrier().OID, columns[p.Index].Len))
}

// judgeBuiltins refuses a session in which a name that sets stand in for may not be Postgres's own.
// An extension's are for its own types, which are not bytewise, and so harmless unless they hide another.
func (a *attempt) judgeBuiltins(names []string) *rewrite.Refusal {
	f := a.findings
	for _, name := range names {
		meanings := f.meanings.Of("", name, f.Path)
		if meanings.HasUserCode() || slices.ContainsFunc(meanings, func(m catalog.Meaning) bool {
			return slices.Index(f.Path, m.Schema) < slices.Index(f.Path, "pg_catalog")
		}) {
			return rewrite.Refuse(redefined, "%s is redefined on the search path", name).
				WithHint("Qualify it with pg_catalog for the one of Postgres.")
		}
	}
	return nil
}

// A setSource gives an algebra an attempt's cubes and session.
type setSource struct{ *attempt }

func (a setSource) Scan(ctx context.Context, b *rewrite.Block) (*algebra.Scanned, error) {
	s, err := a.newScan(ctx, b)
	if err != nil {
		return nil, err
	}
	q := s.query(b.Sets[0])
	of := q.Aggregates[0]
	q.Aggregates = nil
	result, sets, err := s.view.ScanSets(ctx, q, of)
	if err != nil {
		return nil, err
	}
	s.sets, a.algebras.scanned = []*cubestore.Result{result}, append(a.algebras.scanned, b)
	return &algebra.Scanned{
		Sets: sets, IDType: a.cubes.of(b.Cube).Schema.Fields[b.Cube.Measures[of.Measure].Field],
		Dimension: func(dim int) []byte { return s.appendValues(nil, dim, result.Dimension, result.Expanded) },
	}, nil
}

// refuseRepeats refuses a block in which some id, NULL included, has two rows in a group.
func (s *scan) refuseRepeats(ctx context.Context) error {
	r, err := s.view.Scan(ctx, s.query(s.block.Sets[0]))
	if err != nil {
		return err
	}
	counts := make([][]int64, len(s.block.Stored))
	for i := range counts {
		for n := range pgarray.Elements(r.Aggregate(i).AppendTo(nil)) {
			counts[i] = append(counts[i], int64(binary.BigEndian.Uint64(n))) //nolint:gosec // a count
		}
	}
	distinct, ids, rows := counts[0], counts[1], counts[len(counts)-1]
	for group, n := range ids {
		if n > distinct[group] || rows[group] > n+1 {
			return refused{s.block.Repeats}
		}
	}
	return nil
}

func (a setSource) Hold(ctx context.Context, h *rewrite.Held) (int, func(int) []byte, error) {
	rows, err := a.hold(ctx, h, rewrite.MaxHostRows, nil)
	return len(rows), func(column int) []byte { return rows.appendColumn(nil, column, upTo(len(rows))) }, err
}

func (a setSource) Ask(ctx context.Context, q *rewrite.Question, columns []algebra.Array) ([][]int32, error) {
	st, bind, err := a.bindStep(ctx, q.Step, func(p rewrite.Param) []byte { return encodeArray(p, columns) })
	if err != nil {
		return nil, err
	}
	key, settled := a.verdictKey(q, st, bind)
	if settled {
		if groups, ok := verdicts.Get(key); ok {
			return groups, nil
		}
	}
	bind.ResultFormatCodes = binaryFormat
	r := a.link.run(st, bind)
	a.recheck()
	if err := a.link.wait(); err != nil {
		return nil, err
	}
	groups, size := make([][]int32, len(r.rows)), 0
	for i, row := range r.rows {
		if groups[i], err = pgarray.Ints(row[0]); err != nil {
			return nil, err
		}
		size += sliceBytes + 4*len(groups[i])
	}
	if settled && size <= maxVerdictBytes {
		verdicts.Add(key, groups)
	}
	return groups, nil
}

const (
	keptVerdicts    = 256
	maxVerdictBytes = 256 << 10
	sliceBytes      = 24
)

// verdicts holds Postgres's answers to the questions that depend only on their arrays and on settings.
// Its keys name the builds of cubes, so engines can share it.
var verdicts, _ = lru.New[[sha256.Size]byte, [][]int32](keptVerdicts) // fails only for a size below 1

// verdictKey returns a digest of all that a question's answer depends on, if any session may reuse it.
func (a *attempt) verdictKey(q *rewrite.Question, st statement, bind pgproto3.Bind) (key [sha256.Size]byte, ok bool) {
	mapping := a.mappingKey(&rewrite.Block{}, &rewrite.Mapping{Step: q.Step, Uses: q.Uses})
	if mapping == (registry.MappingKey{}) || q.Step.Live || a.holdsClock(st, bind) ||
		slices.ContainsFunc(q.Step.Params, func(p rewrite.Param) bool { return p.Type.OID >= catalog.FirstUserOID }) { // an enum can be relabelled
		return key, false
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q", mapping, st.types)
	// A build stands for its database's collations and types.
	for _, c := range a.cubes {
		fmt.Fprintf(sum, "%q %v %v", a.session.client.Database(), c.ID, c.Generation)
	}
	for _, array := range bind.Parameters[a.analysis.Params:] {
		sum.Write(array) // its header gives its length
	}
	return [sha256.Size]byte(sum.Sum(nil)), true
}

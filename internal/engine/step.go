package engine

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/cubestore"
	"github.com/cuboid-db/cuboid/rewrite"
)

const (
	// maxStepBytes bounds the arrays of one step, well under the protocol's limit of 1 GiB.
	maxStepBytes = 512 << 20
	// plannedBytes is the size of arrays from which a step is planned for their real length.
	plannedBytes = 256 << 10
)

// bindStep returns a step's statement and values, scanning the blocks that it reads. tuples supplies its TupleValues.
func (a *attempt) bindStep(ctx context.Context, step *rewrite.Step, tuples func(rewrite.Param) []byte) (statement, pgproto3.Bind, error) {
	return a.bindArrays(step, func(p rewrite.Param) ([]byte, error) { return a.array(ctx, p, tuples) })
}

func (a *attempt) bindArrays(step *rewrite.Step, supply func(rewrite.Param) ([]byte, error)) (statement, pgproto3.Bind, error) {
	bind, types := a.clientParams()
	size := 0
	for _, p := range step.Params {
		array, err := supply(p)
		if err != nil {
			return statement{}, bind, err
		}
		if size += len(array); size > maxStepBytes {
			return statement{}, bind, cubestore.ErrTooLarge
		}
		types = append(types, p.Type.Carrier().Array)
		bind.Parameters, bind.ParameterFormatCodes = append(bind.Parameters, array), append(bind.ParameterFormatCodes, pgproto3.BinaryFormat)
	}
	if step.Live {
		if err := a.noteLiveRead(false); err != nil {
			return statement{}, bind, err
		}
	}
	st := statement{sql: step.SQL, types: packTypes(types)}
	if a.repeated && !a.analysis.Uses.ClockLiteral && size < plannedBytes {
		st.scope = a.findings.digest
	}
	return st, bind, nil
}

// clientParams returns the parameters that every step starts with, and their types.
func (a *attempt) clientParams() (pgproto3.Bind, []uint32) {
	own := a.analysis.Params
	bind := pgproto3.Bind{Parameters: slices.Clone(a.bind.Parameters[:own])}
	for i := range own {
		bind.ParameterFormatCodes = append(bind.ParameterFormatCodes, formatOf(a.bind.ParameterFormatCodes, i))
	}
	return bind, slices.Clone(a.findings.types[:own])
}

// formatOf returns the format that a Bind's codes give to one parameter or column.
func formatOf(codes []int16, i int) int16 {
	switch {
	case len(codes) == 1:
		return codes[0]
	case i < len(codes):
		return codes[i]
	}
	return pgproto3.TextFormat
}

func (a *attempt) array(ctx context.Context, p rewrite.Param, tuples func(rewrite.Param) []byte) ([]byte, error) {
	if p.Held != nil {
		return a.heldArray(ctx, p)
	}
	if p.Algebra != nil {
		columns, err := a.workOut(ctx, p.Algebra)
		if err != nil {
			return nil, err
		}
		return encodeArray(p, columns), nil
	}
	if p.Block == nil {
		return tuples(p), nil
	}
	s, ok := a.scans[p.Block]
	if !ok {
		var err error
		if s, err = a.newScan(ctx, p.Block); err != nil {
			return nil, err
		}
		if err := s.run(ctx); err != nil {
			return nil, err
		}
		if j := s.block.Join; j != nil && j.Hosts != nil && len(a.held[j.Hosts])*s.sets[0].Len > maxHostPairs {
			return nil, cubestore.ErrTooLarge
		}
	}
	return s.array(p), nil
}

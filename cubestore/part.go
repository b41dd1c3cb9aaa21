package cubestore

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Part is an open file with the aggregates of some of a cube's rows.
type Part struct {
	file       mappedFile
	dir        *directory
	dictionary *Dictionary
	tuples     cache[tuplesKey, *partTuples]
	kept       int64
	infos      []CuboidInfo
}

// CuboidInfo describes one cuboid of a part. Spans count among the bytes of the cuboid whose days they unite.
type CuboidInfo struct {
	Dims  DimSet
	Cells int
	// Bytes is 0 for a declared cuboid that shares the cells of one listed elsewhere.
	Bytes    int64
	Declared bool
	// Dependents are further dimensions that a declared cuboid serves, because its own determine them.
	Dependents DimSet
	// Sets says whether it keeps id sets, and not only counts.
	Sets bool
}

// Open maps a part into memory and checks all of it. A file that is damaged, or needs ids that d does not have,
// gives [ErrCorrupt], and one in another version of the format [ErrVersion].
func Open(path string, d *Dictionary) (p *Part, err error) {
	if d == nil {
		return nil, errNoDictionary
	}
	dir := &directory{}
	file, err := openFile(path, dir)
	if err != nil {
		return nil, err
	}
	err = guard(func() error {
		// Values are copied, so that nothing handed to the caller can fault.
		for _, b := range dir.valueBlobs() {
			b.bytes = bytes.Clone(b.bytes)
		}
		for i := range dir.Dimensions {
			dir.Dimensions[i].Values = dir.Dimensions[i].Stored.decode()
		}
		return d.vouch(dir)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.close())
	}
	kept, _ := dir.keptSize()
	p = newPart(file, dir, d)
	p.kept, p.infos = kept, dir.nameDeclared()
	return p, nil
}

func newPart(file mappedFile, dir *directory, d *Dictionary) *Part {
	for _, c := range dir.Cuboids {
		c.info = CuboidInfo{Dims: c.Dims, Cells: c.Cells, Bytes: c.size()}
		c.info.Sets = slices.ContainsFunc(c.Spaces, func(ids cellIDs) bool { return ids.Sets != nil })
	}
	for _, c := range dir.spanCuboids() {
		for space, ids := range c.Spaces {
			if ids.Sets != nil {
				dir.Cuboids.cheapestSets(space, c.Dims).info.Bytes += c.size()
			}
		}
	}
	return &Part{file: file, dir: dir, dictionary: d, tuples: newCache[tuplesKey, *partTuples]()}
}

// nameDeclared lists the cuboids. A declared one is stored with the dimensions that it determines, so it is given
// an alias with only its own, which scans prefer.
func (d *directory) nameDeclared() (infos []CuboidInfo) {
	declared := map[DimSet][]DimSet{} // by what is stored
	for _, dims := range slices.Compact(slices.Sorted(slices.Values(d.Schema.Cuboids))) {
		declared[d.closure(dims)] = append(declared[d.closure(dims)], dims)
	}
	var aliases cuboids
	for _, c := range d.Cuboids {
		c.info.Declared = slices.Contains(declared[c.Dims], c.Dims)
		listed := c.info.Declared || declared[c.Dims] == nil || c.Dims == allDims(len(d.Dimensions))
		if listed {
			infos = append(infos, c.info)
		}
		for _, dims := range slices.DeleteFunc(declared[c.Dims], func(dims DimSet) bool { return dims == c.Dims }) {
			alias := *c
			alias.Dims, alias.info = dims, CuboidInfo{Dims: dims, Cells: c.Cells, Declared: true, Dependents: c.Dims &^ dims, Sets: c.info.Sets}
			if !listed {
				alias.info.Bytes = c.info.Bytes
				c.info, listed = alias.info, true
			}
			aliases, infos = append(aliases, &alias), append(infos, alias.info)
		}
	}
	d.addCuboids(aliases...)
	slices.SortStableFunc(infos, func(a, b CuboidInfo) int {
		return cmp.Or(cmp.Compare(a.Cells, b.Cells), cmp.Compare(a.Dims.count(), b.Dims.count()))
	})
	return infos
}

// Close unmaps the file. Nothing may be using the part or a view of it, then or afterwards. Results stay valid.
func (p *Part) Close() error { return p.file.close() }

// Meta returns [FinishOptions].Meta. The caller must not change it.
func (p *Part) Meta() []byte { return p.dir.Meta.bytes }

// Rows returns how many rows went into the part.
func (p *Part) Rows() int64 { return p.dir.Rows }

// Size returns the size of the file in bytes.
func (p *Part) Size() int64 { return int64(len(p.file)) }

// Kept returns how much of that no budget can save: the base, the declared cuboids and the values.
func (p *Part) Kept() int64 { return p.kept }

// Cuboids lists the part's cuboids, fewest cells first.
func (p *Part) Cuboids() []CuboidInfo { return slices.Clone(p.infos) }

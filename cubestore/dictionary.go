package cubestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	layerSuffix = ".ids"
	// Each layer has more than layerRatio times the ids of the next, which keeps their number logarithmic.
	layerRatio = 4
)

var (
	errNoDictionary    = errors.New("cubestore: no dictionary was given")
	errOtherDictionary = errors.New("cubestore: the parts are not all of one dictionary")
	errClosed          = errors.New("cubestore: the dictionary is closed")
)

// Dictionary gives the values of a cube's Distinct fields ids that all its parts share. It only grows, and is
// safe for concurrent use. A folder must have only one open at a time.
type Dictionary struct {
	dir string
	// appending is held from looking values up until those that were missing have been appended.
	appending sync.Mutex

	mu     sync.RWMutex // held for reading while the layers' files are read
	layers layers
	closed bool

	translations *lru.Cache[translationKey, *translation] // from its fields
}

// OpenDictionary opens the dictionary in dir, creating both if need be. It deletes what a crash left behind, and
// a damaged file along with all that are newer: the parts that need those ids then fail to open.
// A file in another version of the format is left alone, and gives [ErrVersion].
func OpenDictionary(dir string) (*Dictionary, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	d := &Dictionary{dir: dir}
	d.translations, _ = lru.New[translationKey, *translation](keptTranslations) // fails only for a size below 1
	if err := d.load(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Dictionary) load() error {
	for {
		l, err := d.openLayer(d.layers.mark())
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrCorrupt) {
			return errors.Join(d.removeStrays(), syncDir(d.dir), syncDir(filepath.Dir(filepath.Clean(d.dir))))
		}
		if err != nil {
			return err
		}
		d.layers = append(d.layers, l)
	}
}

// path returns where the layer that follows a state is.
func (d *Dictionary) path(after mark) string {
	return filepath.Join(d.dir, fmt.Sprintf("%010d%s", after.Appends, layerSuffix))
}

func (d *Dictionary) openLayer(after mark) (l *layer, err error) {
	l = &layer{}
	if l.file, err = openFile(d.path(after), l); err != nil {
		return nil, err
	}
	if l.After != after {
		return nil, errors.Join(fmt.Errorf("%w: %s is of another dictionary", ErrCorrupt, d.path(after)), l.file.close())
	}
	return l, nil
}

func (d *Dictionary) removeStrays() error {
	entries, err := os.ReadDir(d.dir)
	for _, entry := range entries {
		path := filepath.Join(d.dir, entry.Name())
		ours := slices.ContainsFunc([]string{"*" + layerSuffix, "*" + layerSuffix + temporarySuffix, spillPattern}, func(pattern string) bool {
			matched, _ := filepath.Match(pattern, entry.Name()) // the patterns are well formed
			return matched
		})
		if ours && !slices.ContainsFunc(d.layers, func(l *layer) bool { return d.path(l.After) == path }) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// Close unmaps the files. Builds, deltas and [Sets] that still need them fail; parts and views are not affected.
func (d *Dictionary) Close() (err error) {
	d.appending.Lock()
	defer d.appending.Unlock()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, l := range d.layers {
		err = errors.Join(err, l.file.close())
	}
	d.layers, d.closed = nil, true
	d.translations.Purge()
	return err
}

// Size returns the size of the files in bytes.
func (d *Dictionary) Size() (n int64) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, l := range d.layers {
		n += int64(len(l.file))
	}
	return n
}

// read calls f with the present state, which stays so until it returns.
func (d *Dictionary) read(f func(layers) error) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.closed {
		return errClosed
	}
	return f(d.layers)
}

// vouch checks that the dictionary has the ids that a part was built with.
func (d *Dictionary) vouch(part *directory) error {
	return d.read(func(ls layers) error {
		m := part.Dictionary
		known := m == mark{} || slices.ContainsFunc(ls, func(l *layer) bool {
			n := m.Appends - l.After.Appends
			return n > 0 && n <= l.appends() && l.mark(n) == m
		})
		if !known || slices.ContainsFunc(part.Spaces, func(s idSpace) bool { return !s.Private && s.Size > ls.size(s.Field) }) {
			return fmt.Errorf("%w: it needs ids that the dictionary in %s does not have", ErrCorrupt, d.dir)
		}
		return nil
	})
}

// lookUp sets ids[i] to the id of value i, or to -1 if it has none.
func (ls layers) lookUp(ctx context.Context, field int, ids []int32, value func(i int) []byte) error {
	return lookUp(ctx, ls.tables(field), ids, value)
}

func lookUp(ctx context.Context, tables []*idTable, ids []int32, value func(i int) []byte) error {
	return shards(ctx, workers(), len(ids), func(_, lo, hi int) {
		fill(ids[lo:hi], -1)
		var g probeGroup
		for _, t := range tables {
			for i := lo; i < hi; i++ {
				if ids[i] >= 0 {
					continue
				}
				if v := value(i); v != nil && g.add(v, int32(i)) {
					g.find(t, ids)
				}
			}
			g.find(t, ids)
		}
	})
}

// append makes more ids durable, and returns the state that has them. The caller holds d.appending.
//
// The new layer takes in the newest ones until it is small enough beside the one before. Its file replaces the
// oldest of them in one rename, after which nothing leads to the others.
func (d *Dictionary) append(ctx context.Context, mem *arena, additions []addition) (mark, error) {
	ids := 0
	for _, a := range additions {
		ids += len(a.codes)
	}
	if ids == 0 {
		return d.layers.mark(), nil
	}
	n := len(d.layers)
	for ; n > 0 && d.layers[n-1].ids() <= layerRatio*ids; n-- {
		ids += d.layers[n-1].ids()
	}
	kept, replaced := d.layers[:n], d.layers[n:]
	combined, err := replaced.combine(ctx, mem, kept.mark(), rand.Uint64(), additions)
	if err != nil {
		return mark{}, err
	}
	if err := publish(ctx, d.path(kept.mark()), combined); err != nil {
		return mark{}, err
	}
	if combined, err = d.openLayer(kept.mark()); err != nil {
		return mark{}, err
	}
	d.mu.Lock()
	d.layers = slices.Concat(kept, layers{combined})
	d.mu.Unlock()
	for i, l := range replaced {
		if err = errors.Join(err, l.file.close()); i > 0 {
			err = errors.Join(err, removeIfThere(d.path(l.After)))
		}
	}
	return d.layers.mark(), err
}

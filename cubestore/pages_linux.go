package cubestore

import "golang.org/x/sys/unix"

// preferHugePages spares a large table most of its page faults, and its lookups most of their TLB misses.
func preferHugePages(data []byte) {
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // only advice
}

// remap gives a mapping another size, and perhaps another address. If it cannot, it returns the mapping as it is.
func remap(data []byte, size int) ([]byte, bool) {
	if size != len(data) {
		if moved, err := unix.Mremap(data, size, unix.MREMAP_MAYMOVE); err == nil {
			return moved, true
		}
	}
	return data, size == len(data)
}

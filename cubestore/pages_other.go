//go:build !linux

package cubestore

func preferHugePages([]byte) {}

func remap(data []byte, size int) ([]byte, bool) { return data, size == len(data) }

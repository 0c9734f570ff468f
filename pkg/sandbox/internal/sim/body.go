package sim

import (
	"bytes"
	"io"
)

// ReadAll makes room for the expected size at once, since growing to that of a nodeup is slow.
func ReadAll(r io.Reader, size int64) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(size, 0), 1<<28)+bytes.MinRead))
	_, err := buffer.ReadFrom(r)
	return buffer.Bytes(), err
}

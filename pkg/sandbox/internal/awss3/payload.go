package awss3

import (
	"bufio"
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/awswire"
	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

// payload is a request's body, decoded and checked.
type payload struct {
	content   []byte
	etag      string
	checksums http.Header
}

// checksums is keyed by the header that carries each.
var checksums = map[string]func() hash.Hash{
	"Content-Md5":              md5.New,
	"X-Amz-Checksum-Crc32":     func() hash.Hash { return crc32.NewIEEE() },
	"X-Amz-Checksum-Crc32c":    func() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) },
	"X-Amz-Checksum-Crc64nvme": func() hash.Hash { return crc64.New(crc64.MakeTable(0x9a6c9329ac4bc9b5)) },
	"X-Amz-Checksum-Sha1":      sha1.New,
	"X-Amz-Checksum-Sha256":    sha256.New,
}

func (r *request) readPayload() error {
	r.content, r.checksums = r.Body, http.Header{}
	claims := r.header.Clone()
	switch mode := r.header.Get("X-Amz-Content-Sha256"); {
	case mode == "STREAMING-UNSIGNED-PAYLOAD-TRAILER":
		content, trailer, err := decodeChunks(r.Body)
		if err != nil || strconv.Itoa(len(content)) != r.header.Get("X-Amz-Decoded-Content-Length") {
			return sim.Errorf(http.StatusBadRequest, "IncompleteBody", "The chunks are malformed or do not add up to the decoded content length.")
		}
		if trailer.Get(r.header.Get("X-Amz-Trailer")) == "" {
			return sim.Errorf(http.StatusBadRequest, "MalformedTrailerError", "The request lacks the trailer that it announced.")
		}
		r.content = content
		maps.Copy(claims, trailer)
	case strings.HasPrefix(mode, "STREAMING-"):
		return awswire.Unsupported("signed chunks (%s)", mode)
	case r.Request.ContentLength < 0:
		return sim.Errorf(http.StatusLengthRequired, "MissingContentLength", "You must provide the Content-Length HTTP header.")
	}
	for name, newHash := range checksums {
		claimed := claims.Get(name)
		if claimed == "" {
			continue
		}
		h := newHash()
		h.Write(r.content)
		if claimed != base64.StdEncoding.EncodeToString(h.Sum(nil)) {
			return sim.Errorf(http.StatusBadRequest, "BadDigest", "The %s you specified did not match the calculated checksum.", name)
		}
		r.checksums.Set(name, claimed)
	}
	r.etag = fmt.Sprintf(`"%x"`, md5.Sum(r.content))
	return nil
}

// decodeChunks reads the aws-chunked encoding.
func decodeChunks(body []byte) ([]byte, textproto.MIMEHeader, error) {
	encoded := bufio.NewReader(bytes.NewReader(body))
	content, err := io.ReadAll(httputil.NewChunkedReader(encoded))
	if err != nil {
		return nil, nil, err
	}
	trailer, err := textproto.NewReader(encoded).ReadMIMEHeader()
	return content, trailer, err
}

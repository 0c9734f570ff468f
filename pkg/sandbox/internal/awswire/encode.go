package awswire

import (
	"bytes"
	"encoding/base64"
	"encoding/xml"
	"net/http"
	"strconv"
	"time"

	"github.com/aws/smithy-go"
)

func (q *Query) encode(c *Call, out smithy.Serializable) Reply {
	var e encoder
	e.buf.WriteString(xml.Header + "<" + c.Action + `Response xmlns="` + q.Namespace + `">`)
	e.names = append(e.names, c.Action+"Response")
	if q.EC2 {
		e.element("requestId", c.RequestID)
		out.Serialize(&e)
	} else {
		e.open(c.Action + "Result")
		out.Serialize(&e)
		e.close()
		e.open("ResponseMetadata")
		e.element("RequestId", c.RequestID)
		e.close()
	}
	e.close()
	return e.reply(http.StatusOK)
}

type xmlWriter struct {
	buf   bytes.Buffer
	names []string
}

func (x *xmlWriter) open(name string) {
	x.names = append(x.names, name)
	x.buf.WriteString("<" + name + ">")
}

func (x *xmlWriter) close() {
	last := len(x.names) - 1
	x.buf.WriteString("</" + x.names[last] + ">")
	x.names = x.names[:last]
}

func (x *xmlWriter) element(name, text string) {
	x.open(name)
	_ = xml.EscapeText(&x.buf, []byte(text)) // A bytes.Buffer cannot fail.
	x.close()
}

func (x *xmlWriter) reply(status int) Reply {
	return Reply{Status: status, Header: http.Header{"Content-Type": {"text/xml;charset=UTF-8"}}, Body: x.buf.Bytes()}
}

// encoder writes the members of one of the SDK's Output types as XML.
type encoder struct {
	// The shapes that are left to this nil interface, such as unions and
	// documents, occur in no reply of the Query services.
	smithy.ShapeSerializer
	xmlWriter

	root  *smithy.Schema
	depth int
	// entries holds, for each open map, how many elements were open in it.
	entries []int
}

func (e *encoder) WriteStruct(s *smithy.Schema) {
	if e.depth++; e.depth == 1 {
		e.root = s
		return
	}
	e.open(xmlName(s))
}

func (e *encoder) CloseStruct() {
	if e.depth--; e.depth > 0 {
		e.close()
	}
}

func (e *encoder) WriteList(s *smithy.Schema) { e.open(xmlName(s)) }
func (e *encoder) CloseList()                 { e.close() }

func (e *encoder) WriteMap(s *smithy.Schema) {
	e.open(xmlName(s))
	e.entries = append(e.entries, len(e.names))
}

func (e *encoder) WriteKey(s *smithy.Schema, key string) {
	e.closeEntry()
	e.open("entry")
	e.element(xmlName(s), key)
}

func (e *encoder) CloseMap() {
	e.closeEntry()
	e.entries = e.entries[:len(e.entries)-1]
	e.close()
}

func (e *encoder) closeEntry() {
	if len(e.names) > e.entries[len(e.entries)-1] {
		e.close()
	}
}

func (e *encoder) WriteString(s *smithy.Schema, v string) { e.element(xmlName(s), v) }
func (e *encoder) WriteBool(s *smithy.Schema, v bool)     { e.WriteString(s, strconv.FormatBool(v)) }
func (e *encoder) WriteInt32(s *smithy.Schema, v int32)   { e.WriteInt64(s, int64(v)) }
func (e *encoder) WriteInt64(s *smithy.Schema, v int64)   { e.WriteString(s, strconv.FormatInt(v, 10)) }

func (e *encoder) WriteFloat32(s *smithy.Schema, v float32) {
	e.WriteString(s, strconv.FormatFloat(float64(v), 'f', -1, 32))
}

func (e *encoder) WriteFloat64(s *smithy.Schema, v float64) {
	e.WriteString(s, strconv.FormatFloat(v, 'f', -1, 64))
}

func (e *encoder) WriteBlob(s *smithy.Schema, v []byte) {
	e.WriteString(s, base64.StdEncoding.EncodeToString(v))
}

func (e *encoder) WriteTime(s *smithy.Schema, v time.Time) {
	e.WriteString(s, v.UTC().Format("2006-01-02T15:04:05.000Z"))
}

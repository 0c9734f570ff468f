package discovery

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"sync"

	"google.golang.org/api/googleapi"
)

// Dir returns the source directory of the google.golang.org/api module that this
// binary was built with. It exists only where the module has been downloaded.
var Dir = sync.OnceValue(func() string {
	pc := reflect.ValueOf(googleapi.CheckResponse).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	dir := filepath.Dir(filepath.Dir(file))
	if filepath.IsAbs(dir) {
		return dir
	}
	// With -trimpath the name is MODULE@VERSION, relative to the module cache.
	cache := os.Getenv("GOMODCACHE")
	if paths := filepath.SplitList(build.Default.GOPATH); len(paths) > 0 {
		cache = cmp.Or(cache, filepath.Join(paths[0], "pkg", "mod"))
	}
	return filepath.Join(cache, dir)
})

// Available reports whether the discovery documents are on this machine.
var Available = sync.OnceValue(func() bool {
	_, err := os.Stat(documentPath("compute"))
	return err == nil
})

func documentPath(api string) string {
	return filepath.Join(Dir(), api, "v1", api+"-api.json")
}

// documents holds a func() (*Document, error) per API: Compute's is 6 MB, so each is read once, on demand.
var documents sync.Map

// Load returns the document of version v1 of an API, such as "compute".
func Load(api string) (*Document, error) {
	load, _ := documents.LoadOrStore(api, sync.OnceValues(func() (*Document, error) {
		data, err := os.ReadFile(documentPath(api))
		if err != nil {
			return nil, err
		}
		d := &Document{byID: map[string]*method{}}
		if err := json.Unmarshal(data, d); err != nil {
			return nil, fmt.Errorf("%s: %w", documentPath(api), err)
		}
		d.index(d.resource)
		return d, nil
	}))
	return load.(func() (*Document, error))()
}

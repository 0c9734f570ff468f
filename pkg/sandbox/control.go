package sandbox

import (
	"encoding/json"
	"net/http"
)

type callCounts struct {
	FormatVersion int            `json:"formatVersion"`
	Total         int            `json:"total"`
	Reads         int            `json:"reads"`
	Writes        int            `json:"writes"`
	Actions       map[string]int `json:"actions"`
	// Errors counts the calls that failed, by their code and then by action.
	Errors map[string]map[string]int `json:"errors"`
}

type inventory struct {
	FormatVersion int        `json:"formatVersion"`
	Resources     []Resource `json:"resources"`
}

// serveControl lets other processes look at the sandbox.
func (s *Sandbox) serveControl(w http.ResponseWriter, r *http.Request) {
	switch r.Method + " " + r.URL.Path {
	case "GET /_sandbox/calls":
		writeJSON(w, countCalls(s.Calls()))
	case "DELETE /_sandbox/calls":
		s.ResetCalls()
		w.WriteHeader(http.StatusNoContent)
	case "GET /_sandbox/inventory":
		writeJSON(w, inventory{FormatVersion: 1, Resources: s.Inventory()})
	default:
		http.Error(w, "The sandbox's own endpoints are GET and DELETE /_sandbox/calls, and GET /_sandbox/inventory.", http.StatusNotFound)
	}
}

func countCalls(calls []Call) callCounts {
	counts := callCounts{FormatVersion: 1, Total: len(calls), Actions: map[string]int{}, Errors: map[string]map[string]int{}}
	for _, call := range calls {
		action := call.Service + ":" + call.Action
		counts.Actions[action]++
		if call.Error != "" {
			if counts.Errors[call.Error] == nil {
				counts.Errors[call.Error] = map[string]int{}
			}
			counts.Errors[call.Error][action]++
		}
		if call.Write {
			counts.Writes++
		} else {
			counts.Reads++
		}
	}
	return counts
}

func writeJSON(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(body) // The client may have gone.
}

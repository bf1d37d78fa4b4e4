package question

import (
	"slices"

	"github.com/octrail/octrail/internal/output"
)

// Command is one kind of question about a stream.
type Command struct {
	Name        string
	Args        string // what follows the name on a command line
	Short, Long string
	Example     string // command lines
	Params      []Param

	// read checks the values, and sets q.answer.
	read func(q *Question) error
}

// Param is a flag of the command line, and a parameter of a URL.
type Param struct {
	Name    string
	Help    string // with the name of its value in backquotes
	Switch  bool   // it takes no value, or true or false
	Repeats bool
	File    bool // its value is for Setting.Open
}

// Commands lists the questions whose answers end. Watch is the other.
func Commands() []Command {
	commands := []Command{queryCommand(), trackCommand(), latestCommand(), nearestCommand(), countCommand(), visitsCommand(), encountersCommand()}
	for i := range commands {
		commands[i].Params = slices.Concat(commands[i].Params, []Param{
			{Name: "explain", Help: "report the work behind the answer, apart from it", Switch: true},
			{Name: "stale", Help: "ask any replica, which needs no quorum and may lack recent writes", Switch: true},
			{Name: "partial", Help: "leave out what cannot be reached, and say what; the command then exits 3", Switch: true},
		}, formatParams(output.FormatNames))
	}
	return commands
}

const timeHelp = `A time T is RFC 3339, a date (its midnight), now, or an offset such as -2h or -7d.
A time with no zone is UTC. A length of time D is like 90s, 1h or 7d.`

// SelectionParams lists what params.Values.Selection reads.
func SelectionParams() []Param {
	return []Param{
		{Name: "bbox", Help: "inside the box `W,S,E,N`, in degrees, border included; W > E crosses the antimeridian"},
		{Name: "near", Help: "within --radius of the position `LON,LAT`"},
		{Name: "radius", Help: "the great-circle `DISTANCE` from --near, like 500m or 1.5km"},
		{Name: "within", Help: "inside any polygon of a GeoJSON `FILE`, border included; - is standard input", File: true},
		{Name: "region", Help: "use only the --within features with this `NAME`; repeat for any of several", Repeats: true},
		{Name: "from", Help: "at or after the time `T`"},
		{Name: "to", Help: "before the time `T`"},
		{Name: "id", Help: "of the object `ID`; repeat for any of several", Repeats: true},
		{Name: "ids", Help: "of any object in a `FILE` of ids, one a line; - is standard input", File: true},
		{Name: "where", Help: "meeting a `CONDITION` on an attribute: = != < <= > >=, or in (A,B); repeat for all of several", Repeats: true},
	}
}

func formatParams(formats string) []Param {
	return []Param{
		{Name: "format", Help: "write `F`: " + formats},
		{Name: "raw", Help: "in CSV, put no ' before text that a spreadsheet would run as a formula", Switch: true},
	}
}

func attrsParam() Param {
	return Param{Name: "attrs", Help: "print only these attributes: `NAME,...` or none (default all)", Repeats: true}
}

// reword changes the help of one parameter.
func reword(params []Param, name, help string) []Param {
	params[slices.IndexFunc(params, func(p Param) bool { return p.Name == name })].Help = help
	return params
}

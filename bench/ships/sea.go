package ships

import (
	"math"
	"slices"
	"strings"

	"github.com/octrail/octrail/geo"
)

// place is a port or, if it has no traffic, a turn in a lane. Positions are rough.
type place struct {
	name     string
	lon, lat float64
	traffic  int // a port's share of all calls
}

func places() []place {
	return []place{
		{"SHANGHAI", 122.2, 31, 10}, {"BUSAN", 129.1, 35, 5}, {"YOKOHAMA", 139.8, 35.1, 4}, {"HONG KONG", 114.2, 22.2, 6},
		{"MANILA", 120.7, 14.5, 2}, {"SINGAPORE", 103.8, 1.2, 10}, {"COLOMBO", 79.8, 6.9, 2}, {"MUMBAI", 72.7, 18.9, 2},
		{"JEBEL ALI", 55, 25.1, 4}, {"JEDDAH", 39.1, 21.4, 2}, {"PORT SAID", 32.3, 31.4, 2}, {"PIRAEUS", 23.6, 37.9, 2},
		{"ALGECIRAS", -5.4, 36, 3}, {"ROTTERDAM", 4, 52, 7}, {"HAMBURG", 8.4, 54, 3}, {"NEW YORK", -73.9, 40.4, 4},
		{"HOUSTON", -94.6, 29.3, 3}, {"PANAMA", -79.6, 9, 3}, {"SANTOS", -46.3, -24.1, 3}, {"LAGOS", 3.4, 6.3, 1},
		{"CAPE TOWN", 18.3, -33.9, 1}, {"DURBAN", 31.1, -29.9, 2}, {"PORT HEDLAND", 118.5, -20.2, 3}, {"SYDNEY", 151.3, -33.9, 2},
		{"AUCKLAND", 175, -36.6, 1}, {"SUVA", 178.4, -18.2, 1}, {"HONOLULU", -157.9, 21.2, 1}, {"LOS ANGELES", -118.2, 33.7, 6},
		{"VANCOUVER", -124.8, 48.5, 3}, {"VALPARAISO", -71.7, -33, 1},

		{"taiwan", 119.8, 24.5, 0}, {"osumi", 131, 30.8, 0}, {"nojima", 141, 34.7, 0}, {"china sea", 111, 11, 0}, {"malacca", 100, 3.8, 0},
		{"aceh", 95, 6.3, 0}, {"dondra", 80.5, 5.6, 0}, {"comorin", 76, 7.5, 0}, {"oman", 60.5, 22.7, 0}, {"hormuz", 56.6, 26.5, 0},
		{"socotra", 53, 13.3, 0}, {"mandeb", 43.5, 12.4, 0}, {"suez", 34, 27.5, 0}, {"malta", 15, 36.2, 0}, {"bizerte", 10, 37.8, 0},
		{"vincent", -9.6, 36.7, 0}, {"finisterre", -10, 43.2, 0}, {"ushant", -5.8, 48.8, 0}, {"dover", 1.5, 51, 0}, {"texel", 4.5, 53.5, 0},
		{"hatteras", -74.8, 35, 0}, {"florida", -80, 24.3, 0}, {"windward", -73.8, 20, 0}, {"verde", -18.5, 14, 0}, {"palmas", -9, 3.5, 0},
		{"recife", -33.5, -7, 0}, {"frio", -40.5, -23.5, 0}, {"agulhas", 21, -35.6, 0}, {"algoa", 28, -34, 0}, {"mauritius", 56, -23, 0},
		{"lombok", 115.8, -8.8, 0}, {"celebes", 120, 2, 0}, {"solomon", 154.5, -9, 0}, {"byron", 154.5, -28.5, 0}, {"reinga", 173.5, -33.8, 0},
		{"azuero", -80.5, 6.6, 0}, {"baja", -111.5, 22, 0}, {"conception", -122, 34, 0}, {"mendocino", -125.5, 40.4, 0}, {"parinas", -82.5, -5, 0},
	}
}

// lanes are sailed in both directions, on the great circle from each place to the next.
const lanes = `BUSAN,SHANGHAI,taiwan,HONG KONG,china sea,SINGAPORE,malacca,aceh,dondra,COLOMBO,comorin,MUMBAI,oman,hormuz,JEBEL ALI
dondra,socotra,mandeb,JEDDAH,suez,PORT SAID,malta,bizerte,ALGECIRAS,vincent,finisterre,ushant,dover,ROTTERDAM,texel,HAMBURG
comorin,oman,socotra
PORT SAID,PIRAEUS,malta
ushant,NEW YORK,hatteras,florida,HOUSTON
vincent,hatteras,windward,PANAMA,azuero,baja,LOS ANGELES,conception,mendocino,VANCOUVER,nojima,YOKOHAMA
taiwan,osumi,nojima,conception
SHANGHAI,osumi,BUSAN
nojima,HONOLULU,LOS ANGELES
HONOLULU,SUVA,AUCKLAND,reinga,SYDNEY,byron,solomon,nojima
AUCKLAND,VALPARAISO,parinas,azuero,AUCKLAND
finisterre,verde,palmas,LAGOS,CAPE TOWN,agulhas,algoa,DURBAN,mauritius,aceh
verde,recife,frio,SANTOS,CAPE TOWN,palmas
hatteras,recife
SINGAPORE,lombok,PORT HEDLAND
lombok,celebes,MANILA,HONG KONG`

// sea knows the shortest way along the lanes between any two places.
type sea struct {
	places []place
	metres [][]float64
	next   [][]int // the first place after one on the way to another
}

func chartSea() *sea {
	s := &sea{places: places()}
	for range s.places {
		s.metres = append(s.metres, slices.Repeat([]float64{math.Inf(1)}, len(s.places)))
		s.next = append(s.next, make([]int, len(s.places)))
	}
	for lane := range strings.SplitSeq(lanes, "\n") {
		names := strings.Split(lane, ",")
		for i := range names[1:] {
			a, b := s.find(names[i]), s.find(names[i+1])
			metres := geo.Distance(s.position(a), s.position(b))
			s.metres[a][b], s.metres[b][a], s.next[a][b], s.next[b][a] = metres, metres, b, a
		}
	}
	for via := range s.places { // Floyd and Warshall
		for a := range s.places {
			for b := range s.places {
				if metres := s.metres[a][via] + s.metres[via][b]; metres < s.metres[a][b] {
					s.metres[a][b], s.next[a][b] = metres, s.next[a][via]
				}
			}
		}
	}
	return s
}

func (s *sea) find(name string) int {
	return slices.IndexFunc(s.places, func(p place) bool { return p.name == name })
}

func (s *sea) position(place int) geo.Position { return at(s.places[place].lon, s.places[place].lat) }

// at rounds to five decimals, about the precision of AIS.
func at(lon, lat float64) geo.Position {
	const step = geo.UnitsPerDegree / 1e5
	return geo.Position{Lon: int32(math.Round(math.Remainder(lon, 360)*1e5) * step), Lat: int32(math.Round(lat*1e5) * step)}
}

const (
	metresPerDegree = 111_195
	radians         = math.Pi / 180
)

// moved returns the position some metres to the east and north.
func moved(p geo.Position, east, north float64) geo.Position {
	lat := geo.Degrees(p.Lat)
	return at(geo.Degrees(p.Lon)+east/metresPerDegree/math.Cos(lat*radians), lat+north/metresPerDegree)
}

// bearing is in degrees from north, for positions that are close.
func bearing(from, to geo.Position) float64 {
	east := math.Remainder(geo.Degrees(to.Lon)-geo.Degrees(from.Lon), 360) * math.Cos(geo.Degrees(from.Lat)*radians)
	return math.Atan2(east, geo.Degrees(to.Lat)-geo.Degrees(from.Lat)) / radians
}

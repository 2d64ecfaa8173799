package profile

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"behest/internal/secret/detect"
)

// registry is one entry of data/registries.yaml, whose comments describe it.
type registry struct {
	Name      string            `yaml:"name"`
	Variables []string          `yaml:"variables"`
	Files     []string          `yaml:"files"`
	Match     string            `yaml:"match"`
	Env       string            `yaml:"env"`
	Seed      map[string]string `yaml:"seed"`
}

var (
	userInURL = regexp.MustCompile(`://[^/\s]*@`)
	// settingWord is one item of a list of addresses.
	settingWord = regexp.MustCompile(`[^\s,|]+`)
	// plainSegment is a part of a path that is too much like a word or a number to be a token.
	plainSegment = regexp.MustCompile(`^[A-Za-z_.+-]{0,32}\d{0,8}$`)
)

// addRegistries tells the agent's tools of the person's registries. That grants no connection to them.
// It gives the names of those whose addresses are withheld.
func (t *tools) addRegistries() (withheld []string, err error) {
	for _, r := range builtIn[[]registry]("registries.yaml") {
		setting := t.settingOf(r)
		if setting == "" {
			continue
		}
		cleaned, safe := withoutCredentials(setting)
		if !safe {
			withheld = append(withheld, r.Name)
			continue
		}
		if r.Env != "" {
			t.env[r.Env] = cleaned
		}
		if err := fillInto(t.files, r.Seed, map[string]string{"URL": cleaned}); err != nil {
			return nil, err
		}
	}
	return withheld, nil
}

func (t *tools) settingOf(r registry) string {
	for _, name := range r.Variables {
		if setting := strings.TrimSpace(t.getenv(name)); setting != "" {
			return setting
		}
	}
	for _, file := range t.locate(r.Files...) {
		if found := regexp.MustCompile(r.Match).FindStringSubmatch(readStart(file, settingsSize)); found != nil {
			return strings.Trim(cmp.Or(found[1:]...), "\"' \t\r\n")
		}
	}
	return ""
}

// withoutCredentials gives a list of addresses with no user, password or query.
// It fails if any of the rest could be a credential, as a token in a path is.
func withoutCredentials(setting string) (cleaned string, safe bool) {
	setting = userInURL.ReplaceAllString(strings.Join(strings.Fields(setting), " "), "://")
	// An @ is left where a password has a slash or a space in it.
	safe = !strings.Contains(setting, "@")
	cleaned = settingWord.ReplaceAllStringFunc(setting, func(word string) string {
		if word == "direct" || word == "off" {
			return word
		}
		address := plainAddress(word)
		safe = safe && address != ""
		return address
	})
	if !safe {
		return "", false
	}
	return cleaned, true
}

// plainAddress gives the scheme, host and path of an http or https URL whose path holds no token, or else "".
func plainAddress(text string) string {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return ""
	}
	// Cargo writes sparse+ before the scheme.
	if scheme := strings.TrimPrefix(u.Scheme, "sparse+"); scheme != "http" && scheme != "https" {
		return ""
	}
	for segment := range strings.SplitSeq(u.Path, "/") {
		if !plainSegment.MatchString(segment) || detect.Random(segment) {
			return ""
		}
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

package changelog

import "testing"

func TestOnlyAnEntryAboutOtherTypesIsSetAside(t *testing.T) {
	types, prefixes := map[string]bool{"aws_s3_bucket": true}, map[string]bool{"aws": true}
	for text, want := range map[string][2]bool{
		"resource/aws_s3_bucket: Drop acl":             {true, false},
		"resource/aws_s3_bucket_acl: Drop grant":       {false, true},
		"resource/aws_s3_*: Drop region":               {true, false},
		"resource/aws_s3_buck*: Drop region":           {true, false},
		"resource/aws_*: Drop region":                  {true, false},
		"resource/aws_iam_*: Drop path":                {false, true},
		"all: Drop tags_all, as on aws_instance":       {false, false},
		"Provider - stop reading aws_access_key_id":    {false, false},
		"Drop the skip_credentials_validation setting": {false, false},
	} {
		e := Entry{Text: text, Names: typeName.FindAllString(text, -1)}
		if used, others := e.Concerns(types, prefixes); [2]bool{used, others} != want {
			t.Errorf("%s: used %v, others %v", text, used, others)
		}
	}
}

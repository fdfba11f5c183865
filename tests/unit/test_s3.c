#include "console/store/s3_bucket.h"
#include "console/store/s3_signature.h"
#include "console/store/s3_xml.h"
#include "unit/unit.h"

/** The examples of Amazon's "Signature Calculations for the Authorization Header". */
TEST(signatures_are_amazons)
{
    const struct s3_keys keys = {"EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
                                 .region = "us-east-1"};
    const char *examples[][2] = {
        {"https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J",
         "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7\n"},
        {"https://examplebucket.s3.amazonaws.com/?lifecycle=",
         "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543\n"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        SCOPED(buffer) struct buffer headers = {0};
        s3_sign(&keys, &(struct s3_message){"GET", examples[i][0], .time = 1369353600}, &headers);
        assert_string_equal(strrchr(buffer_string(&headers), '=') + 1, examples[i][1]);
    }
}

TEST(a_url_is_a_bucket_and_a_prefix)
{
    setenv("AWS_ACCESS_KEY_ID", "id", true);
    setenv("AWS_SECRET_ACCESS_KEY", "secret", true);
    const char *prefixes[][2] = {
        {"http://store.test:8333/bucket", ""},
        {"http://store.test/bucket/", ""},
        {"https://s3.eu-west-1.amazonaws.com/bucket/a/b", "a/b/"},
        {"https://bucket.s3.eu-west-1.amazonaws.com", ""},
        {"https://bucket.s3.eu-west-1.amazonaws.com/a/", "a/"},
        {"https://bucket.vpce-1a2b-3c4d.s3.us-east-1.vpce.amazonaws.com/traces/a", "a/"},
        {"https://traces.bucket.vpce-1a2b-3c4d.s3.us-east-1.vpce.amazonaws.com/a", "a/"},
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        struct bucket *bucket;
        assert_ok(bucket_open(prefixes[i][0], &bucket));
        assert_string_equal(bucket_prefix(bucket), prefixes[i][1]);
        bucket_close(bucket);
    }
}

TEST(xml_is_unescaped)
{
    SCOPED(buffer) struct buffer text = {0};
    const char *xml = "<Key>a&amp;&#x41;&#66;&lt;&no;</Key><KeyCount>2</KeyCount><Key></Key><Key>c";
    assert_true(xml_next_text(&xml, "Key", &text));
    assert_string_equal(buffer_string(&text), "a&AB<&no;");
    assert_true(xml_next_text(&xml, "Key", &text));
    assert_string_equal(buffer_string(&text), "");
    assert_false(xml_next_text(&xml, "Key", &text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signatures_are_amazons),
        cmocka_unit_test(a_url_is_a_bucket_and_a_prefix),
        cmocka_unit_test(xml_is_unescaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The job store's contract. It runs on SQLite, or on the empty PostgreSQL database that TOPOD_TEST_DATABASE names. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/base/buffer.h"
#include "server/store/store.h"
#include "tests/unit/support.h"

#define RECORD_COUNT 60

static store *records;
static problem error;

#define assert_stored(call) ck_assert_msg((call), "%s: %s", #call, error.detail)

/* Each test is one transaction that is never committed, so each finds the database empty. */
static void open_empty(void) {
    const char *url = getenv("TOPOD_TEST_DATABASE");
    records = url ? store_open_postgres(url, 60000000, &error) : store_open_sqlite(":memory:", &error);
    assert_stored(records && records->begin(records, &error));
    assert_stored(!url || records->sharing->join(records, "test", true, &error));
}

static void close_unchanged(void) {
    records->rollback(records);
    records->close(records);
}

static record random_record(void) {
    record entry = {.kind = random_below(4) ? RECORD_JOB : RECORD_DATASET,
                    .state = (job_state)random_below(JOB_STATE_COUNT),
                    .op = "ecc",
                    .durable = true,
                    .expires = random_below(2) * (1 + random_below(100)),
                    .bytes = random_below(1L << 40)};
    id_make(entry.id);
    snprintf(entry.user, sizeof entry.user, "user%d", (int)random_below(3));
    return entry;
}

static void put_random(record *all) {
    for (int i = 0; i < RECORD_COUNT; i++) {
        all[i] = random_record();
        assert_stored(records->put(records, &all[i], &error));
    }
}

START_TEST(a_record_comes_back_as_it_was_put) {
    record entry = {"",   "a'b",      "ecc", RECORD_JOB, JOB_FAILED, true, false,     2,    3,  1,
                    4,    5,          6,     7,          INT64_MAX,  4,    "kéy; \"", NULL, "", "{\"a\":\"\\u0000\"}",
                    "[]", "\0\\\xff'"},
           found;
    id_make(entry.id);
    assert_stored(records->put(records, &entry, &error));
    assert_stored(records->get_by_key(records, "a'b", entry.key, &found, &error));
    const record_columns put = record_to_columns(&entry), got = record_to_columns(&found);
    for (int i = 0; i < RECORD_NAME_COUNT; i++)
        ck_assert_str_eq(got.names[i], put.names[i]);
    ck_assert_mem_eq(got.numbers, put.numbers, sizeof put.numbers);
    for (int i = 0; i < RECORD_TEXT_COUNT; i++)
        ck_assert_pstr_eq(got.texts[i], put.texts[i]);
    ck_assert_mem_eq(found.blocks, entry.blocks, 4);
    record_clear(&found);
    assert_stored(records->get_by_key(records, "another", entry.key, &found, &error) && !found.id[0]);
}
END_TEST

START_TEST(only_the_whole_id_finds_prolongs_or_removes_a_record) {
    record entry = random_record(), guess = entry, found;
    guess.id[0] = entry.id[0] == '0' ? '1' : '0';
    assert_stored(records->put(records, &entry, &error) && records->prolong(records, entry.id, 777, &error));
    assert_stored(records->get(records, guess.id, &found, &error) && !found.id[0]);
    assert_stored(records->prolong(records, guess.id, 1, &error) && records->remove(records, guess.id, &error));
    assert_stored(records->get(records, entry.id, &found, &error) && found.expires == 777);
    assert_stored(records->remove(records, entry.id, &error));
    assert_stored(records->get(records, entry.id, &found, &error) && !found.id[0]);
}
END_TEST

START_TEST(listings_agree_with_a_scan) {
    record all[RECORD_COUNT];
    put_random(all);
    for (int trial = 0; trial < 100; trial++) {
        const record *like = &all[random_below(RECORD_COUNT)];
        const int before = trial % 5 ? (int)random_below(RECORD_COUNT) : RECORD_COUNT;
        const store_filter filter = {like->kind,
                                     trial & 1 ? like->user : NULL,
                                     trial & 2,
                                     like->state,
                                     before < RECORD_COUNT ? all[before].id : NULL,
                                     1 + (int)random_below(20)};
        record_list page = {0};
        assert_stored(records->list(records, &filter, &page, &error));
        size_t count = 0;
        for (int i = before - 1; i >= 0 && count < (size_t)filter.limit; i--)
            if (all[i].kind == filter.kind && (!filter.user || strcmp(all[i].user, filter.user) == 0) &&
                (!filter.by_state || all[i].state == filter.state))
                ck_assert(count < page.count && strcmp(page.items[count++].id, all[i].id) == 0);
        ck_assert_uint_eq(page.count, count);
        record_list_clear(&page);
    }
}
END_TEST

START_TEST(expiry_and_usage_agree_with_a_scan) {
    record all[RECORD_COUNT];
    put_random(all);
    record_list expired = {0};
    json_t *usage = json_object();
    assert_stored(records->list_expired(records, 50, RECORD_COUNT, &expired, &error));
    assert_stored(records->sum_usage(records, usage, &error));
    size_t overdue = 0;
    int64_t bytes = 0;
    for (int i = 0; i < RECORD_COUNT; i++) {
        overdue += all[i].expires > 0 && all[i].expires <= 50;
        bytes += strcmp(all[i].user, "user1") == 0 ? all[i].bytes : 0;
    }
    ck_assert_uint_eq(expired.count, overdue);
    for (size_t i = 1; i < expired.count; i++)
        ck_assert_int_le(expired.items[i - 1].expires, expired.items[i].expires);
    ck_assert_int_eq(json_integer_value(json_object_get(usage, "user1")), bytes);
    record_list_clear(&expired);
    json_decref(usage);
}
END_TEST

#define MARK "erase me"
#define CHURN 6000

/* Rows that grow and go make SQLite move their neighbours from page to page. */
static void churn(store *on_disk) {
    static record all[CHURN];
    char text[3000];
    for (int i = 0; i < 3 * CHURN; i++) {
        const int made = i / 3, near = made - (int)random_below(made < 8 ? made + 1 : 8);
        record *entry = &all[i % 3 == 0 ? made : near];
        if (i % 3 == 0)
            *entry = random_record();
        const size_t size = i % 3 == 0 ? 300 : 700 + (size_t)random_below(2000);
        for (size_t at = 0; at <= size; at++)
            text[at] = (char)(at == size ? 0 : (entry - all) % 3 ? MARK[at % strlen(MARK)] : '-');
        entry->report = text;
        assert_stored(i % 3 == 2 ? on_disk->remove(on_disk, entry->id, &error) : on_disk->put(on_disk, entry, &error));
    }
    for (int i = 0; i < CHURN; i++)
        assert_stored(i % 3 == 0 || on_disk->remove(on_disk, all[i].id, &error));
}

START_TEST(removed_records_leave_nothing_in_the_file) {
    char path[] = "/tmp/topod-store-XXXXXX";
    const int fd = mkstemp(path);
    store *on_disk = store_open_sqlite(path, &error);
    assert_stored(on_disk && on_disk->begin(on_disk, &error));
    churn(on_disk);
    assert_stored(on_disk->commit(on_disk, &error) && on_disk->scrub(on_disk, &error));
    const size_t size = (size_t)lseek(fd, 0, SEEK_END);
    char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    const bool has_kept = memmem(bytes, size, "--------", 8), has_removed = memmem(bytes, size, MARK, strlen(MARK));
    munmap(bytes, size);
    on_disk->close(on_disk);
    close(fd);
    unlink(path);
    ck_assert(has_kept && !has_removed);
}
END_TEST

/* Whether this node may end the job, first at one time and then at another. */
static void assert_ends(record *claimed, bool first, bool second) {
    bool applied;
    claimed->state = JOB_DONE;
    for (int write = 0; write < 3; write++) {
        claimed->finished = write < 2 ? 10 : 20;
        assert_stored(records->sharing->put_held(records, claimed, write == 1, &applied, &error));
        ck_assert_int_eq(applied, write < 2 ? first : second);
    }
}

START_TEST(only_the_holder_ends_a_job_and_only_once) {
    const store_sharing *shared = records->sharing;
    for (int i = 0; i < 3; i++) {
        record waiting = {.user = "ann", .op = "ecc", .durable = true};
        id_make(waiting.id);
        assert_stored(records->put(records, &waiting, &error));
    }
    record_list claimed = {0};
    assert_stored(shared->renew(records, &error) && shared->claim(records, "", 5, &claimed, &error));
    ck_assert(claimed.count == 3 && claimed.items[0].attempts == 1);
    record *kept = &claimed.items[0], *cancelled = &claimed.items[1], *handed_back = &claimed.items[2];
    bool applied;
    cancelled->state = JOB_CANCELLED;
    assert_stored(shared->end_unfinished(records, cancelled, &applied, &error) && applied);
    json_t *still_held = json_object();
    assert_stored(shared->reconcile(records, kept->id, still_held, &error));
    ck_assert(json_object_size(still_held) == 1 && json_object_get(still_held, kept->id));
    assert_ends(kept, true, false);
    assert_ends(cancelled, false, false);
    assert_ends(handed_back, false, false);
    json_decref(still_held);
    record_list_clear(&claimed);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, open_empty, close_unchanged);
    tcase_add_test(tests, a_record_comes_back_as_it_was_put);
    tcase_add_test(tests, only_the_whole_id_finds_prolongs_or_removes_a_record);
    tcase_add_test(tests, listings_agree_with_a_scan);
    tcase_add_test(tests, expiry_and_usage_agree_with_a_scan);
    if (getenv("TOPOD_TEST_DATABASE"))
        tcase_add_test(tests, only_the_holder_ends_a_job_and_only_once);
    else
        tcase_add_test(tests, removed_records_leave_nothing_in_the_file);
}

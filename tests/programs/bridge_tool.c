/* A recorder of another release, whose bridge table has ENTRIES functions. Ours has 8. It prints each call.
 * What lies past the end of the table aborts, and so do the functions that a later release added. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { const char *start; size_t len; } Text;
typedef struct { uint32_t size, flags; Text domain, name, file; uint32_t line; } Site;

static uint32_t site(const Site *site) {
    printf("site %.*s %.*s:%u\n", (int)site->name.len, site->name.start, (int)site->file.len, site->file.start, site->line);
    return 1;
}
static uint32_t push(void) { puts("push"); return 1; }
static void pop(void) { puts("pop"); }
static void mark(void) { puts("mark"); }
static uint64_t start(void) { puts("start"); return 1; }
static void end(void) { puts("end"); }
static void counter(void) { puts("counter"); }
static void name(void) { puts("name"); }
static _Bool is_paused(void) { return 0; }

int InitializeInjectionNvtx2(void *tables) { return 1; }

const void *NvtxKitBridge(void) {
    static struct { uint32_t size, version; void *functions[12]; } table = {
        8 + ENTRIES * sizeof(void *), 1, {site, push, pop, mark, start, end, counter, name, is_paused}};
    for (int i = ENTRIES < 9 ? ENTRIES : 9; i < 12; i++) table.functions[i] = abort;
    return &table;
}

/* Looks names up, and turns a cell's text into its column's input. Also valid C++.
 * It needs column.h and text.h. */

/* 3.0 is 3, since a gap turns a column of integers to floats. */
static span name_in(const char *text) {
    span name = trimmed(text), rest = name;
    decimal unused = {0, 0};
    take(&rest, "-");
    if (take_digits(&rest, &unused, false) && is_among(rest, ".0")) name.end = rest.at;
    return name;
}

static bool same_but_for_spacing(span a, span b, bool any_case) {
    for (; a.at < a.end && b.at < b.end; a.at++, b.at++) {
        if (take_spaces(&a) != take_spaces(&b)) return false;
        if (any_case ? lower_case(*a.at) != lower_case(*b.at) : *a.at != *b.at) return false;
    }
    return a.at == a.end && b.at == b.end;
}

/* A longer one is a code, whose last digits a double would lose. */
static bool is_short_number(span name, double *value) {
    return at_digit(name) && name.end - name.at < 16 && read_number(name, NNC_DECIMAL_POINT, value);
}

static ptrdiff_t find_alike(const nnc_vocabulary *vocabulary, span name) {
    double number = 0, other_number = 0;
    const bool is_number = is_short_number(name, &number);
    ptrdiff_t found[2] = {-1, -1}; /* alike in some way, and in all but spacing */
    bool several[2] = {false, false};
    for (size_t i = 0; i < vocabulary->spelling_count; i++) {
        const span other = name_in(vocabulary->spellings[i].text);
        const ptrdiff_t index = (ptrdiff_t)vocabulary->spellings[i].index;
        if (!same_but_for_spacing(name, other, true) &&
            !(is_number && is_short_number(other, &other_number) && number == other_number))
            continue;
        const bool close = same_but_for_spacing(name, other, false);
        several[close] |= found[close] >= 0 && found[close] != index;
        found[close] = index;
    }
    const bool best = found[1] >= 0;
    return several[best] ? -1 : found[best];
}

static ptrdiff_t find_name(const nnc_vocabulary *vocabulary, const char *text) {
    if (!text || !*text) return -1;
    for (size_t low = 0, high = vocabulary->spelling_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const int order = strcmp(text, vocabulary->spellings[middle].text);
        if (order == 0) return (ptrdiff_t)vocabulary->spellings[middle].index;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    const span name = name_in(text);
    return name.at < name.end ? find_alike(vocabulary, name) : -1;
}

static const char *name_at(const nnc_vocabulary *vocabulary, size_t index) {
    return index < vocabulary->count ? vocabulary->names[index] : NULL;
}

static bool means_missing(span s) {
    return s.at == s.end || is_among(s, "nan|nat|na|n/a|n.a.|#n/a|<na>|null|none|\\n|?|.|-|"
                                        "\342\200\223|\342\200\224"); /* two dashes */
}

static bool read_cell(const nnc_column *column, const char *text, double *value) {
    *value = (double)NAN;
    if (!text || column->kind == NNC_IGNORED) return true;
    if (column->kind == NNC_CATEGORY) {
        const ptrdiff_t index = find_name(&column->categories, text);
        if (index >= 0) *value = (double)index;
        return true;
    }
    const span s = trimmed(text);
    if (means_missing(s)) return true;
    if (column->kind == NNC_DATE) return read_date(s, column->notation, value);
    if (column->kind == NNC_DURATION) return read_duration(s, value);
    const bool boolean = column->kind == NNC_BOOLEAN;
    if (is_among(s, boolean ? "true|t|yes|y" : "true")) return *value = 1, true;
    if (is_among(s, boolean ? "false|f|no|n" : "false")) return *value = 0, true;
    return read_number(s, column->notation, value);
}

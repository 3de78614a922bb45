/* Numbers, dates and durations from text, with no heap and no locale. Also valid C++.
 * These read the commonest of the forms that Python does, and refuse the rest. */

/* What is still to be read. */
typedef struct {
    const char *at, *end;
} span;

static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static char lower_case(char c) { return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c; }
static bool at_digit(span s) { return s.at < s.end && *s.at >= '0' && *s.at <= '9'; }

static bool take_spaces(span *s) {
    const char *start = s->at;
    while (s->at < s->end && is_space(*s->at)) s->at++;
    return s->at > start;
}

static span trimmed(const char *text) {
    span s = {text, text + strlen(text)};
    take_spaces(&s);
    while (s.at < s.end && is_space(s.end[-1])) s.end--;
    return s;
}

/* Takes, in any case, the first that fits of some lower-case words with | between them. */
static bool take(span *s, const char *words) {
    for (;; words++) {
        const char *at = s->at;
        while (*words && *words != '|' && at < s->end && lower_case(*at) == *words) at++, words++;
        if (!*words || *words == '|') return s->at = at, true;
        while (*words && *words != '|') words++;
        if (!*words) return false;
    }
}

/* A word must come before those that it begins with. */
static bool is_among(span s, const char *words) { return take(&s, words) && s.at == s.end; }

static int take_sign(span *s) { return take(s, "-") ? -1 : (int)take(s, "+"); }

/* Takes at most nine digits, and returns how many. */
static int take_whole(span *s, int32_t *value) {
    int count = 0;
    for (*value = 0; count < 9 && at_digit(*s); count++) *value = *value * 10 + (*s->at++ - '0');
    return count;
}

typedef struct {
    uint64_t digits;
    int64_t exponent;
} decimal;

/* Digits past the nineteenth are dropped. */
static size_t take_digits(span *s, decimal *number, bool fraction) {
    size_t count = 0;
    for (; at_digit(*s); s->at++, count++) {
        const bool fits = number->digits < 1000000000000000000u;
        if (fits) number->digits = number->digits * 10 + (uint64_t)(*s->at - '0');
        number->exponent += (int)!fits - (int)fraction;
    }
    return count;
}

/* Works on (high + low / 2^60) 2^shift. With some 110 bits right before the one rounding, every
 * double comes back exactly from its printed digits. */
static double value_of(decimal number) {
    const uint64_t limit = (uint64_t)1 << 60;
    if (!number.digits || number.exponent < -400) return 0;
    uint64_t high = number.digits, low = 0;
    const int power = number.exponent < 400 ? (int)number.exponent : 400;
    int shift = power; /* 10 is 2 times 5 */
    for (int fives = power;; fives += fives < 0 ? 1 : -1) {
        for (; high >= limit; shift++) low = (low + high % 2 * limit) / 2, high /= 2;
        for (; high < limit / 2; shift--) high = high * 2 + low * 2 / limit, low = low * 2 % limit;
        if (!fives) return ldexp((double)(high | (low != 0)), shift);
        if (fives > 0)
            high = high * 5 + low * 5 / limit, low = low * 5 % limit;
        else
            low = (low + high % 5 * limit) / 5, high /= 5;
    }
}

static bool take_currency(span *s) { /* dollar, euro, pound, yen or rupee */
    return take(s, "$|\342\202\254|\302\243|\302\245|\342\202\271");
}

static bool read_number(span s, nnc_notation notation, double *value) {
    const bool comma = notation == NNC_DECIMAL_COMMA;
    int sign = take_sign(&s);
    if (take_currency(&s)) {
        take_spaces(&s);
        sign = sign ? sign : take_sign(&s);
    }
    decimal number = {0, 0};
    size_t count = take_digits(&s, &number, false);
    if (notation != NNC_NO_NOTATION && number.digits && count <= 3) {
        while (take(&s, comma ? "." : ",")) {
            if (take_digits(&s, &number, false) != 3) return false;
        }
    }
    if (take(&s, comma ? "," : ".")) count += take_digits(&s, &number, true);
    if (take(&s, "e")) {
        const int direction = take_sign(&s);
        int32_t exponent;
        if (!take_whole(&s, &exponent)) return false;
        number.exponent += direction < 0 ? -exponent : exponent;
    } else {
        take_spaces(&s);
        if (!take_currency(&s) && take(&s, "%")) number.exponent -= 2;
    }
    *value = sign < 0 ? -value_of(number) : value_of(number);
    return count && s.at == s.end && *value >= -DBL_MAX && *value <= DBL_MAX;
}

static bool take_sixtieths(span *s, int32_t *value) {
    return take_whole(s, value) == 2 && *value < 60;
}

/* H:MM, H:MM:SS or H:MM:SS.fraction, and perhaps am or pm. */
static bool take_clock(span *s, double *value) {
    int32_t hours, minutes, seconds = 0;
    decimal fraction = {0, 0};
    if (!take_whole(s, &hours) || !take(s, ":") || !take_sixtieths(s, &minutes)) return false;
    if (take(s, ":")) {
        if (!take_sixtieths(s, &seconds)) return false;
        if (take(s, ".") && !take_digits(s, &fraction, true)) return false;
    }
    take_spaces(s);
    if (take(s, "am"))
        hours %= 12;
    else if (take(s, "pm"))
        hours = hours % 12 + 12;
    *value = ((double)hours * 60 + minutes) * 60 + seconds + value_of(fraction);
    return true;
}

static bool read_duration(span s, double *value) {
    span rest = s;
    const bool negative = take(&rest, "-");
    int32_t days;
    if (take_whole(&rest, &days) && take(&rest, " days, | days +| days | day, | day "))
        s = rest;
    else
        days = 0;
    if (!take_clock(&s, value)) return false;
    *value += (negative ? -86400.0 : 86400.0) * days;
    return s.at == s.end;
}

/* Takes a Gregorian date, and gives its days since 1970. */
static bool take_day(span *s, nnc_notation notation, int32_t *days) {
    int32_t first, second, third;
    const int first_digits = take_whole(s, &first);
    const char separator[2] = {s->at < s->end ? *s->at : '\0', '\0'};
    if (!take(s, "-|/|.") || !take_whole(s, &second) || !take(s, separator)) return false;
    const int third_digits = take_whole(s, &third);
    int32_t year = first, month = second, day = third;
    if (first_digits != 4) {
        if (third_digits != 4) return false;
        year = third, day = first;
        if (*separator != '.' && notation != NNC_DAY_FIRST) {
            if (notation != NNC_MONTH_FIRST) return false;
            month = first, day = second;
        }
    }
    static const int16_t before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    const bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (year < 1 || month < 1 || month > 12 || day < 1) return false;
    if (day > before[month] - before[month - 1] + (leap && month == 2)) return false;
    const int32_t past = year - 1, days_before_1970 = 719162;
    *days = past * 365 + past / 4 - past / 100 + past / 400 + before[month - 1] +
            (leap && month > 2) + day - 1 - days_before_1970;
    return true;
}

/* Z, +HH, +HHMM, +HH:MM or nothing; as the seconds ahead of UTC. */
static bool take_zone(span *s, int32_t *seconds) {
    const int sign = take(s, "z|utc|gmt") ? 0 : take_sign(s);
    int32_t hours = 0, minutes = 0;
    if (sign) {
        const int digits = take_whole(s, &hours);
        if (digits == 4)
            minutes = hours % 100, hours /= 100;
        else if (digits != 2 || (take(s, ":") && !take_sixtieths(s, &minutes)))
            return false;
    }
    *seconds = sign * (hours * 60 + minutes) * 60;
    return hours < 24 && minutes < 60;
}

static bool read_date(span s, nnc_notation notation, double *value) {
    int32_t days, zone = 0;
    double seconds = 0;
    if (!take_day(&s, notation, &days)) return false;
    if (take(&s, "t| |, ") && !(take_clock(&s, &seconds) && take_zone(&s, &zone))) return false;
    *value = (86400.0 * days - zone) + seconds;
    return s.at == s.end && seconds <= 86400;
}

"""The words of SQL that are known to change nothing, and those that are known to."""

from relive.values.names import word_set

# T-SQL needs no `;` between statements, so these count wherever they stand.
CHANGING = word_set(
    "INSERT UPDATE DELETE MERGE INTO CREATE ALTER DROP UNDROP GRANT REVOKE DENY EXEC EXECUTE DBCC NEXTVAL "
    "UPDLOCK XLOCK TABLOCKX HOLDLOCK :="
)
PRAGMAS_OF_A_NAME = word_set(
    "TABLE_INFO TABLE_XINFO TABLE_LIST INDEX_LIST INDEX_INFO INDEX_XINFO FOREIGN_KEY_LIST FOREIGN_KEY_CHECK "
    "INTEGRITY_CHECK QUICK_CHECK STORAGE_INFO SHOW"
)
# With a value, most of these set it.
BARE_PRAGMAS = PRAGMAS_OF_A_NAME | word_set(
    "DATABASE_LIST COLLATION_LIST FUNCTION_LIST COMPILE_OPTIONS USER_VERSION SCHEMA_VERSION DATA_VERSION "
    "APPLICATION_ID ENCODING FOREIGN_KEYS JOURNAL_MODE PAGE_COUNT PAGE_SIZE FREELIST_COUNT SHOW_TABLES "
    "SHOW_TABLES_EXPANDED DATABASE_SIZE VERSION"
)

_KEYWORDS = """
select from where and or not in exists as on using join by having when then else case between like ilike is
all any some distinct union intersect except minus with values over filter group within partition lateral
apply limit offset top first next materialized rollup cube sets grouping qualify pivot unpivot for exclude
table tablesample sample system bernoulli repeatable row array struct map interval to zone at against match
index key explain analyze describe div regexp rlike glob
"""
_TYPES = """
char character varchar nchar nvarchar varying binary varbinary decimal numeric number float double datetime2
timestamptz timestamp_ntz timestamp_ltz timestamp_tz string bit
"""
_AGGREGATES = """
count count_big count_if countif sum total avg mean min max median mode stddev stddev_pop stddev_samp stdev
stdevp std variance var var_pop var_samp corr covar_pop covar_samp regr_slope regr_intercept regr_r2
group_concat string_agg listagg array_agg list any_value arg_max arg_min max_by min_by bool_and bool_or every
logical_and logical_or bit_and bit_or bit_xor approx_count_distinct approx_quantiles approx_percentile
approx_top_count percentile_cont percentile_disc quantile quantile_cont quantile_disc histogram last
row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value
ratio_to_report
"""
_NUMBERS = """
abs sign round ceil ceiling floor trunc truncate mod power pow sqrt cbrt square exp ln log log2 log10 pi sin
cos tan cot asin acos atan atan2 degrees radians greatest least width_bucket rand random safe_divide div0
ieee_divide isnan is_nan
"""
_CHOICES = """
coalesce nullif ifnull isnull nvl nvl2 if iif iff decode zeroifnull nullifzero cast try_cast safe_cast convert
try_convert typeof pg_typeof isnumeric to_char to_varchar to_number to_decimal try_to_number
"""
_TEXTS = """
length len char_length character_length octet_length datalength lower upper lcase ucase initcap trim ltrim
rtrim btrim lpad rpad left right mid substr substring substring_index instr position strpos locate charindex
patindex replace translate overlay stuff reverse repeat replicate space concat concat_ws format printf quote
quote_ident quote_literal split split_part string_split string_to_array starts_with startswith ends_with
endswith contains contains_substr ascii chr unicode hex unhex encode to_base64 from_base64 md5 sha1 sha2
sha256 hash farm_fingerprint soundex levenshtein similarity unaccent field find_in_set regexp_like
regexp_contains regexp_match regexp_matches regexp_extract regexp_extract_all regexp_substr regexp_replace
regexp_count regexp_instr regexp_split_to_array regexp_split_to_table to_tsvector to_tsquery plainto_tsquery
websearch_to_tsquery ts_rank bm25 snippet highlight
"""
_TIMES = """
date time datetime timestamp now today curdate curtime getdate getutcdate sysdate sysdatetime current_date
current_time current_timestamp current_datetime utc_date utc_timestamp julianday unixepoch strftime strptime
extract date_part datepart datename date_trunc datetrunc datetime_trunc timestamp_trunc date_bin time_bucket
date_add dateadd date_sub adddate subdate add_months datetime_add datetime_sub timestamp_add timestamp_sub
timestampadd date_diff datediff datetime_diff timestamp_diff timestampdiff timediff months_between age year
quarter month week day hour minute second dayofweek dayofmonth dayofyear weekday weekofyear yearweek dayname
monthname last_day eomonth date_format time_format format_date format_datetime format_timestamp parse_date
parse_datetime parse_timestamp str_to_date to_date try_to_date to_timestamp to_days make_date makedate
make_interval datefromparts date_from_parts epoch epoch_ms unix_timestamp from_unixtime unix_seconds
timestamp_seconds timestamp_millis timestamp_micros time_to_sec sec_to_time timezone convert_tz
convert_timezone
"""
_COLLECTIONS = """
unnest flatten generate_series generate_array generate_date_array range cardinality array_length array_size
array_contains array_position array_to_string array_append array_cat array_concat array_remove array_construct
list_contains list_extract list_value safe_offset ordinal safe_ordinal json json_extract json_extract_scalar
json_extract_string json_extract_path_text json_value json_query json_unquote json_contains json_type
json_valid json_keys json_length json_array_length json_each json_tree json_table json_object json_array
json_group_array json_group_object json_arrayagg json_objectagg json_agg json_object_agg json_build_object
json_build_array json_array_elements jsonb_agg jsonb_object_agg jsonb_build_object jsonb_array_elements
jsonb_array_elements_text jsonb_array_length jsonb_each jsonb_each_text jsonb_object_keys jsonb_typeof
jsonb_extract_path_text jsonb_path_query jsonb_pretty row_to_json to_json to_jsonb to_json_string parse_json
try_parse_json object_construct object_agg openjson columns read_csv read_csv_auto read_parquet read_json
read_json_auto st_distance st_dwithin st_contains st_intersects st_point st_geogpoint st_astext st_x st_y
"""
_CATALOGUE = """
version sqlite_version database schema user current_user current_database current_schema current_setting
db_name object_id object_name schema_name format_type obj_description col_description to_regclass
pg_size_pretty pg_relation_size pg_total_relation_size pg_table_size pg_database_size pg_get_constraintdef
pg_get_indexdef pg_get_viewdef pg_get_expr pg_table_is_visible duckdb_tables duckdb_columns
"""
_FUNCTIONS = _AGGREGATES + _NUMBERS + _CHOICES + _TEXTS + _TIMES + _COLLECTIONS + _CATALOGUE

PURE = word_set((_KEYWORDS + _TYPES + _FUNCTIONS).upper()) | {f"PRAGMA_{each}" for each in PRAGMAS_OF_A_NAME}
"""What may stand before a parenthesis in a read. Any other name may be a function with an effect."""

#include "diagnose/report_html.h"

static const char *const rules[] = {
    ":root{color-scheme:light dark;--page:#f6f7f9;--card:#fff;--ink:#1b1f27;--faint:#586070;--line:#d9dde4;",
    "--code:#eef0f4;--same:#12705a;--calm:#8fcdbb;--differs:#bd2d1c;--trouble:#8a5a00;--wash:#fdeeea}",
    "@media(prefers-color-scheme:dark){:root{--page:#12151b;--card:#1b1f27;--ink:#e6e9ef;--faint:#a0a8b8;",
    "--line:#333a47;--code:#262c37;--same:#5fd0b0;--calm:#2b6a5b;--differs:#ff8a75;--trouble:#f0bd5a;",
    "--wash:#3a2423}}",
    "*{box-sizing:border-box;print-color-adjust:exact}",
    "body{margin:0 auto;padding:1.5rem 1rem;max-width:56rem;background:var(--page);color:var(--ink);",
    "font:1rem/1.5 system-ui,sans-serif;overflow-wrap:anywhere;-webkit-text-size-adjust:100%}",
    "h1{margin:.2rem 0 .5rem;font-size:clamp(1.4rem,5vw,2rem);line-height:1.2;color:var(--accent)}",
    "h2{margin:2rem 0 .6rem;font-size:1.15rem}h3{margin:0 0 .6rem;font-size:1rem}p{margin:.5rem 0}",
    "code,pre{font:.875rem/1.5 ui-monospace,Menlo,Consolas,monospace}",
    "pre{margin:.3rem 0;padding:.6rem .75rem;border-radius:6px;background:var(--code);white-space:pre-wrap}",
    ".same{--accent:var(--same)}.differs{--accent:var(--differs)}.trouble,.risk{--accent:var(--trouble)}",
    ".faint,dt{color:var(--faint);font-size:.875rem}",
    ".card{margin:.75rem 0;padding:1rem;border:1px solid var(--line);border-radius:8px;",
    "background:var(--card)}",
    "article.card{border-left:4px solid var(--accent)}h3 code{color:var(--accent);font:inherit}",
    ".command{-webkit-user-select:all;user-select:all}.blamed{background:var(--wash)}",
    "dl{display:grid;grid-template-columns:4rem minmax(0,1fr);gap:.3rem .5rem;margin:0;align-items:baseline}",
    "dd{margin:0}",
    ".row{display:flex;justify-content:space-between;gap:1rem;margin:.6rem 0 .15rem;font-size:.875rem}",
    ".row b{color:var(--differs)}.cells{display:flex;gap:1px;height:1.1rem;align-items:center}",
    ".cells i{flex:1}.key i{display:inline-block;width:1rem;margin-right:.35rem;vertical-align:middle}",
    ".key span{display:inline-block;margin-right:1rem}",
    /* The marks differ in shape too, for those who cannot tell the colours apart. */
    ".none{height:1px;background:var(--line)}.agrees{height:.5rem;background:var(--calm)}",
    ".disagrees{height:1.1rem;background:var(--differs)}",
    ".lone{height:1.1rem;background:repeating-linear-gradient(45deg,var(--trouble) 0 2px,#0000 2px 5px)}",
    ".parting{padding:0 .4rem;border:solid var(--differs);border-width:0;color:var(--differs);",
    "font-size:.875rem;font-weight:600}",
    ".chain{margin:0;padding:0;list-style:none}",
    ".chain li{position:relative;margin-left:.3rem;padding:0 0 .6rem 1.1rem;",
    "border-left:2px solid var(--line)}.chain li:last-child{padding-bottom:0;border-color:#0000}",
    ".chain li::before{content:'';position:absolute;left:-7px;top:.4rem;width:8px;height:8px;",
    "border:2px solid var(--differs);border-radius:50%;background:var(--card)}",
    ".chain li:first-child::before{background:var(--differs)}.chain code{font-weight:600;margin-right:.5rem}",
    ".chain span{display:inline-block}summary{cursor:pointer;margin:.6rem 0}",
    "table{width:100%;table-layout:fixed;border-collapse:collapse;font-size:.875rem}",
    "th,td{padding:.35rem .4rem;text-align:left;vertical-align:top}tbody th{font-weight:400}",
    "tbody tr{border-top:1px solid var(--line)}.changed{background:var(--wash)}.changed>*{font-weight:600}",
    "@media(max-width:30rem){.card{padding:.75rem}dl{display:block}dt{margin-top:.4rem}",
    "table,thead,tbody{display:block}tr{display:grid;grid-template-columns:1fr 1fr}thead td{display:none}",
    "tbody th{grid-column:1/3;padding-bottom:0;color:var(--faint)}tbody td{padding-top:0}}",
};

void sb_put_html_style(FILE *stream) {
    fputs("<style>\n", stream);
    for (size_t i = 0; i < SB_COUNT_OF(rules); i++)
        fprintf(stream, "%s\n", rules[i]);
    fputs("</style>\n", stream);
}

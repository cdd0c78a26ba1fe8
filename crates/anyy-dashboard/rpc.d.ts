// What the gateway sends to the dashboard. Times are Unix milliseconds.

/** What a page's `render` is given. */
interface Visit {
  /** What follows the page's name in the address. */
  id: string | undefined;
  /** Aborted when the page is left. */
  signal: AbortSignal;
}

/** Each method's result. src/permit.rs lists the same names. */
interface Methods {
  "approvals.decide": unknown;
  "approvals.list": Approval[];
  "artifacts.add": Artifact;
  "artifacts.get": { data: string };
  "audit.categories": string[];
  "audit.list": AuditEntry[];
  "audit.verify": { entries: number; head: string; broken_at: number | null };
  "automations.create": Job;
  "automations.history": Page<Run>;
  "automations.list": Page<Job>;
  "automations.preview": { next_runs: string[] };
  "automations.remove": Job;
  "automations.run": Run;
  "automations.update": Job;
  "channels.list": ChannelHealth[];
  "channels.test": { bot: string };
  "dashboard.markdown": MarkdownToken[][];
  "events.watch": unknown;
  "gateway.status": { version: string; approvals: number; config_error: string | null };
  "grants.list": Grant[];
  "grants.revoke": null;
  "mcp.status": { servers: McpHealth[] };
  "memory.add": Memory;
  "memory.list": Page<Memory>;
  "memory.remove": Memory;
  "memory.update": Memory;
  "notifications.list": Receipt[];
  "notifications.watch": unknown;
  "plans.get": Plan & { preview: Preview | null; uncovered: { path: string }[] | null };
  "plans.list": { plans: Plan[]; next: string | null };
  "plans.undo": { plan: Plan };
  "sessions.create": { id: string };
  "sessions.delete": unknown;
  "sessions.export": { name: string; text: string };
  "sessions.get": SessionSummary;
  "sessions.list": Page<SessionSummary>;
  "sessions.messages": MessagePage;
  "sessions.rename": SessionSummary;
  "sessions.search": Page<SearchHit>;
  "tasks.create": Task;
  "tasks.list": Page<Task>;
  "tasks.remove": Task;
  "tasks.update": Task;
  "tools.list": { tools: Tool[]; toolsets: Toolset[]; default_toolsets: string[]; warnings: string[] };
  "tools.recent": RecentCall[];
  "tools.update_limits": unknown;
  "turn.retry": unknown;
  "turn.send": unknown;
  "turn.stop": unknown;
  "usage.report": Usage[];
}

type AgentEvent = { session_id: string } & (
  | { type: "turn_start"; model: string }
  | { type: "message"; role: "user" | "note"; text: string }
  | { type: "text_delta" | "reasoning_delta" | "notice" | "notification"; text: string }
  | { type: "text_reset" }
  | { type: "usage"; model: string; context_used: number; context_tokens: number }
  | { type: "tool_execution_start"; tool_call_id: string; tool_name: string; arguments: unknown }
  | { type: "tool_execution_update"; tool_call_id: string; content: string }
  | ({ type: "tool_execution_end"; tool_call_id: string } & ToolResult)
  | { type: "approval_requested"; approval: Approval }
  | { type: "approval_decided"; approval_id: string; status: string }
  | ({ type: "turn_end" } & TurnEnd)
);

interface TurnEnd {
  status: "completed" | "waiting" | "failed" | "cancelled";
  text: string;
  /** Set when it ends a call outside any turn. */
  tool_call_id?: string;
}

interface ToolResult {
  status: string;
  content: string;
  metadata: { artifacts?: Artifact[] };
}

/** Text, the start of an element, or the end of one. */
type MarkdownToken =
  string | { tag: keyof HTMLElementTagNameMap; class?: string; href?: string; start?: number } | null;

interface Page<Item> {
  items: Item[];
  next_offset: number | null;
}

interface Approval {
  id: string;
  session_id: string;
  tool_call_id: string;
  tool_name: string;
  label: string | null;
  reason: string;
  grant: string | null;
  question: Question | null;
  created_at: number;
  plan: {
    summary: string;
    risk: string;
    details: [string, string][];
    command: string | null;
    directory: string | null;
    access: "read" | "workspace" | "network" | "full" | null;
    changes: Preview | null;
    forecast: Preview | null;
    undo: string;
  };
}

interface Question {
  text: string;
  choices: string[];
}

interface Preview {
  deleted: number;
  changed: number;
  created: number;
  files: FilePreview[];
  omitted: number;
}

interface FilePreview {
  action: "delete" | "change" | "create";
  path: string;
  added: number;
  removed: number;
  notes: string[];
  diff: string;
  diff_cut: boolean;
}

interface Grant {
  id: string;
  holder: string;
  allows: string;
  created_at: number;
}

interface Plan {
  id: string;
  workspace: string;
  session_id: string | null;
  tool: string;
  summary: string;
  headline: string;
  status: "applied" | "undone" | "expired";
  undoes: string | null;
  created_at: number;
}

interface Artifact {
  id: string;
  name: string;
  media_type: string;
  bytes: number;
}

interface SessionSummary {
  id: string;
  title: string;
  origin: string;
  workspace: string;
  parent_id: string | null;
  updated_at: number;
  messages: number;
  state: "idle" | "running" | "waiting";
}

interface MessagePage {
  items: Message[];
  has_older: boolean;
  has_newer: boolean;
}

interface Message {
  id: number;
  role: "user" | "assistant" | "tool" | "note";
  text: string;
  cut: boolean;
  calls: { id: string; name: string; arguments: string }[];
  call_id: string | null;
  meta: { attachments?: Artifact[]; status?: string; metadata?: ToolResult["metadata"] } | null;
}

interface SearchHit {
  message_id: number;
  session_id: string;
  title: string;
  role: string;
  created_at: number;
  snippet: string;
}

interface Memory {
  id: number;
  kind: string;
  content: string;
  source: string;
  room: string | null;
  outside: string | null;
  updated_at: number;
}

interface Task {
  id: number;
  title: string;
  notes: string;
  status: "open" | "in_progress" | "done" | "cancelled";
  priority: "low" | "normal" | "high";
  due_at: number | null;
  all_day: boolean;
  remind_at: number | null;
  outside: string | null;
}

interface Job {
  id: string;
  name: string;
  kind: string;
  text: string;
  schedule: string;
  timezone: string;
  toolsets: string[] | null;
  state: "scheduled" | "paused" | "finished";
  next_runs: string[];
  last_run: { status: string } | null;
  address: string | null;
  outside: string | null;
  created_by: string;
  warnings: string[];
}

interface Run {
  id: number;
  job_name: string;
  due_at: number;
  late: boolean;
  status: string;
  output: string | null;
  session_id: string | null;
  finished_at: number | null;
  delivery: { status: string; channel: string; error: string | null } | null;
}

interface Schema {
  type?: string | string[];
  enum?: unknown[];
  description?: string;
  properties?: Record<string, Schema>;
  required?: string[];
}

interface Budget {
  visible_chars: number;
  stored_chars: number;
}

interface Tool {
  name: string;
  source: string;
  description: string;
  input_schema: Schema;
  enabled: boolean;
  toolset: string;
  risk: string;
  approval_policy: string;
  execution_policy: string;
  output_budget: Budget;
  timeout_ms: number;
  audit_category: string;
  hidden: string | null;
  override: { timeout_ms?: number | null; output_budget?: Partial<Budget> | null } | null;
}

interface Toolset {
  name: string;
  tools: string[];
  selected: boolean;
  problems: string[];
}

interface RecentCall {
  at: number;
  session_id: string;
  status: string;
  micros: number;
}

interface McpHealth {
  id: string;
  toolset: string;
  default: boolean;
  transport: string;
  state: string;
  reason: string | null;
  product: string | null;
  pid: number | null;
  included: string[];
  missing: string[];
  changed: string[];
  log: string[];
}

interface ChannelHealth {
  name: string;
  platform: string;
  state: string;
  last_heard_at: number | null;
  last_received_at: number | null;
  last_sent_at: number | null;
  last_error: string | null;
  listening_at: string | null;
  queued: number;
  failed: number;
  people: { id: string; name: string; role: string }[];
  strangers: { id: string; name: string }[];
}

interface Receipt {
  id: string;
  to: string;
  text: string;
  session_id: string | null;
  status: string;
  attempts: number;
  error: string | null;
  created_at: number;
}

interface AuditEntry {
  seq: number;
  at: number;
  category: string;
  event: string;
  session_id: string | null;
  tool_name: string | null;
  detail: { summary?: string; status?: string; by?: string };
  hash: string;
}

interface Usage {
  key: string;
  /** A session's title, or an automation's name. */
  name?: string | null;
  requests: number;
  input: number;
  output: number;
  cache_read: number;
}
